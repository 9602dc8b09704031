import type { JSX } from 'preact';
import type { RunRef } from '../../lib/engine/rules/records.ts';
import { isBroken, isRetriable } from '../api/urgency.ts';
import type { OpenJob, OpenRun, Overview } from '../api/views.ts';
import { AskButton } from './shared/actions.tsx';
import { useView } from './shared/api.ts';
import { Age, Badge, JobLink, Mark, Panel, Tally, useFirst } from './shared/components.tsx';
import { RetryButton, RetryDialog } from './shared/dialogs.tsx';
import { counted, formatCount } from './shared/format.ts';
import { Frame } from './shared/frame.tsx';
import { Pipelines } from './shared/pipelines.tsx';
import { linkTo } from './shared/route.ts';

const RUNS_SHOWN = 6;
const JOBS_SHOWN = 3;
const LINKS_SHOWN = 3;

export function OverviewPage(): JSX.Element {
  return (
    <Frame place={{}} live={useView<Overview>('overview', {})}>
      {({ view: { attention, underWay, pipelines } }) => (
        <div class="narrow">
          <h1 class="verdict">
            <Mark state={attention.length > 0 ? 'failed' : 'succeeded'} />
            {attention.length === 0
              ? 'Nothing needs attention'
              : `${counted(attention.length, 'run')} ${attention.length === 1 ? 'needs' : 'need'} attention`}
          </h1>
          {attention.length > 0 && <Runs title="Needs attention" runs={attention} />}
          {underWay.length > 0 && <Runs title="Running or waiting" runs={underWay} />}
          <Pipelines pipelines={pipelines} />
        </div>
      )}
    </Frame>
  );
}

/** Groups runs that are held up at the same jobs, newest first, so that an hourly pipeline can't crowd out the rest. */
function groupAlike(runs: OpenRun[]): OpenRun[][] {
  const groups = new Map<string, OpenRun[]>();
  for (const run of runs) {
    const telling = run.jobs.filter(({ state }) => state === run.jobs[0]?.state);
    const key = [run.pipeline, ...telling.map(({ job, state }) => `${job} ${state}`)].join('|');
    if (!groups.get(key)?.push(run)) groups.set(key, [run]);
  }
  return [...groups.values()].map((group) => group.sort((a, b) => (a.run < b.run ? 1 : -1)));
}

function Runs({ title, runs }: { title: string; runs: OpenRun[] }): JSX.Element {
  const [groups, more] = useFirst(RUNS_SHOWN, groupAlike(runs));
  return (
    <Panel title={title} aside={more}>
      <ul class="runs">
        {groups.map(([first, ...alike]) => (
          <RunItem key={`${first!.pipeline} ${first!.run}`} open={first!} alike={alike} />
        ))}
      </ul>
    </Panel>
  );
}

function RunItem({ open, alike }: { open: OpenRun; alike: OpenRun[] }): JSX.Element {
  const { pipeline, run, state, overdue, jobs } = open;
  const holdsUp = [
    ...new Map([open, ...alike].flatMap((one) => one.holdsUp).map((other) => [linkTo(other), other])).values(),
  ];
  const broken = jobs.filter(isBroken);
  const shown = (broken.length > 0 ? broken : jobs).slice(0, JOBS_SHOWN);
  const rest = jobs.slice(shown.length);
  const failed = jobs.filter((job) => job.state === 'failed');
  return (
    <li>
      <div>
        <h3>
          <a data-stop href={linkTo({ pipeline, run })}>
            {pipeline} <span class="run-id">{run}</span>
          </a>
          <Badge state={state} />
          {overdue && <span class="tag late">past its deadline</span>}
        </h3>
        {shown.map((job) => (
          <JobLine key={job.job} open={open} {...job} />
        ))}
        {rest.length > 0 && (
          <div class="also">
            <span class="muted">Also</span>
            <Tally jobs={rest} />
          </div>
        )}
        {alike.length > 0 && (
          <RunLinks
            lead={`At the same jobs in ${counted(alike.length, 'earlier run')}:`}
            runs={alike}
            from={pipeline}
          />
        )}
        {holdsUp.length > 0 && <RunLinks lead="Holds up" runs={holdsUp} from={pipeline} />}
      </div>
      {failed.length > 0 && (
        <div class="stacked">
          <RetryButton pipeline={pipeline} run={run} unsafe={unsafeIn([open])} />
          {alike.length > 0 && (
            <AskButton
              dialog={
                <RetryDialog
                  pipeline={pipeline}
                  runs={[open, ...alike].map((one) => one.run)}
                  unsafe={unsafeIn([open, ...alike])}
                />
              }
            >
              {`Retry all ${alike.length + 1}`}
            </AskButton>
          )}
        </div>
      )}
    </li>
  );
}

function unsafeIn(runs: OpenRun[]): string[] {
  const retried = runs.flatMap(({ jobs }) => jobs).filter(isRetriable);
  return [...new Set(retried.filter(({ unsafe }) => unsafe).map(({ job }) => job))];
}

function RunLinks({ lead, runs, from }: { lead: string; runs: RunRef[]; from: string }): JSX.Element {
  return (
    <p class="muted holds">
      {lead}
      {runs.slice(0, LINKS_SHOWN).map(({ pipeline, run }, at) => (
        <a key={at} href={linkTo({ pipeline, run })}>
          {pipeline === from ? run : `${pipeline} ${run}`}
        </a>
      ))}
      {runs.length > LINKS_SHOWN && <span>and {formatCount(runs.length - LINKS_SHOWN)} more</span>}
    </p>
  );
}

function JobLine({ open, job, state, since, detail, waitsFor }: OpenJob & { open: OpenRun }): JSX.Element {
  return (
    <div class="job-line">
      <Mark state={state} />
      <div>
        <JobLink to={{ pipeline: open.pipeline, run: open.run, job }} from={open} />{' '}
        <span class="muted">
          {state === 'waiting' && detail ? <>waits for {waitsFor ? <JobLink to={waitsFor} /> : detail}</> : state}
          {' · '}
          <Age at={since} />
        </span>
        {isBroken({ state }) && detail && <pre class="error clamped">{detail}</pre>}
      </div>
    </div>
  );
}
