import type { Delivery } from '../ports/bus.ts';
import type { Ports } from '../ports/index.ts';
import { jobKey } from './rules/keys.ts';
import { parseJobMessage } from './rules/messages.ts';
import { claim } from './claim.ts';
import { changeAttempt, drive } from './drive.ts';
import { ignore, recoverByMessage } from './recover.ts';
import { sendLooks } from './send.ts';
import { readView } from './view.ts';

/** Calls in a row that may come to nothing before the message is taken to be what kills them. */
const MAX_CALLS = 10;
/** Calls closer together are copies of one message. One whose function died comes again only after a back-off. */
const SAME_CALL_MS = 5000;

/** The job function. It returns, and so acknowledges its message, only when the record says what comes next. */
export async function handleJob(ports: Ports, delivery: Delivery): Promise<void> {
  const message = parseJobMessage(delivery);
  if (message.kind === 'malformed') return ignore(ports, message.problem);
  if (message.kind === 'recover') return recoverByMessage(ports, message, delivery.id);
  const endsAt = ports.clock.now() + ports.settings.callBudgetMs;

  for (;;) {
    const view = await readView(ports, message);
    if (!view?.entry) return;
    const { state, attempt, live, unannounced } = view.record;
    if (state === 'queued' && attempt + 1 === message.attempt) {
      const claimed = await claim(ports, view);
      if (claimed) return drive({ ports, view, endsAt }, claimed, true);
    } else if (live && attempt === message.attempt && live.hop === message.hop) {
      // The call before this one may be dead, so this one adopts its work.
      const isCopy = ports.clock.now() - (view.record.changedAt ?? 0) < SAME_CALL_MS;
      if (isCopy) return drive({ ports, view, endsAt }, view.entry, false);
      const { entry, changed } = await changeAttempt(ports, view.entry, (record, { calls, ending, ...rest }) => ({
        ...record,
        live: {
          ...rest,
          calls: calls + 1,
          ending: ending ?? (calls >= MAX_CALLS ? { reason: 'crashing' } : undefined),
        },
      }));
      if (changed && entry) return drive({ ports, view, endsAt }, entry, false);
    } else {
      // The call that ended the attempt may have died before it told anyone.
      return unannounced && attempt === message.attempt ? sendLooks(ports, [jobKey(message)]) : undefined;
    }
  }
}
