import type { JSX } from 'preact';
import type { JobRef, RunRef } from '../../../lib/engine/rules/records.ts';
import type { CauseView } from '../../api/views.ts';
import { ActButton, AskButton } from './actions.tsx';
import { JobLink, Mark, useFirst } from './components.tsx';
import { RerunDialog, RetryButton, RunAgainDialog, TouchDialog } from './dialogs.tsx';
import { formatCount } from './format.ts';

const SHOWN_AT_FIRST = 3;
const LINKS_SHOWN = 4;

/** Why a run or a job is held up, each cause with the button that mends it. */
export function Causes({ causes, from }: { causes: CauseView[]; from: RunRef & { job?: string } }): JSX.Element {
  const [shown, more] = useFirst(SHOWN_AT_FIRST, causes);
  return (
    <section class="causes" aria-label="Why">
      {shown.map((cause, at) => (
        <Cause
          key={cause.message}
          cause={cause.command === shown[at - 1]?.command ? { ...cause, command: undefined } : cause}
          from={from}
        />
      ))}
      {more}
    </section>
  );
}

function Cause({ cause, from }: { cause: CauseView; from: RunRef & { job?: string } }): JSX.Element {
  const { pipeline, run, job, message, error, state = 'waiting', via, command } = cause;
  const ref = { pipeline, run, job };
  const name = `${pipeline} ${run} ${job} `;
  const isHere = (one: JobRef): boolean =>
    one.pipeline === from.pipeline && one.run === from.run && one.job === from.job;
  const heldUp = via.filter((one) => !isHere(one)).reverse();
  return (
    <article class={`cause ${state}`}>
      <Mark state={state} />
      <div>
        <h3>
          {message.startsWith(name) ? (
            <>
              {isHere(ref) ? 'This job' : <JobLink to={ref} from={from} />}{' '}
              {error ? 'failed' : message.slice(name.length)}
            </>
          ) : (
            message
          )}
          {error && (
            <span class="muted">{` in ${error.file}${error.line === undefined ? '' : `, line ${error.line}`}`}</span>
          )}
        </h3>
        {error && <pre class="error">{error.message}</pre>}
        {heldUp.length > 0 && (
          <p class="muted">
            It holds up{' '}
            {heldUp.slice(0, LINKS_SHOWN).map((one, at) => (
              <span key={at}>
                {at > 0 && ' → '}
                <JobLink to={one} from={from} />
              </span>
            ))}
            {heldUp.length > LINKS_SHOWN && ` → ${formatCount(heldUp.length - LINKS_SHOWN)} more`}
          </p>
        )}
        {command && <code class="command">{command}</code>}
      </div>
      <Remedy {...cause} />
    </article>
  );
}

function Remedy({ pipeline, run, job, remedy, unsafe, state }: CauseView): JSX.Element | null {
  const retry = <RetryButton {...{ pipeline, run, job }} unsafe={unsafe ? [job] : []} />;
  switch (remedy?.kind) {
    case 'retry':
      return retry;
    case 'drop':
      // Offer a retry, since the fault may lie in the ingest's settings rather than in the file.
      return state === 'failed' ? retry : null;
    case 'rerun':
      return (
        <AskButton primary dialog={<RerunDialog {...{ pipeline, run, job, unsafe }} />}>
          Rerun
        </AskButton>
      );
    case 'run':
      return (
        <AskButton primary dialog={<RunAgainDialog {...{ pipeline, run }} />}>
          Run it
        </AskButton>
      );
    case 'resume':
      return (
        <ActButton primary action={{ kind: 'resume', pipeline }}>
          Resume
        </ActButton>
      );
    case 'touch':
      return <AskButton dialog={<TouchDialog pipeline={pipeline} flag={remedy.flag} />}>Raise the flag</AskButton>;
    default:
      return null;
  }
}
