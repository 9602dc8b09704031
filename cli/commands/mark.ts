import { markJob } from '../../lib/engine/operations/mark.ts';
import type { Mark } from '../../lib/engine/rules/transitions.ts';
import { followAndReport } from '../runs/follow.ts';
import { namedJob, withSession } from '../runs/session.ts';
import type { SharedOptions } from '../terminal/conventions.ts';

export default function mark(path: string, name: string, state: Mark['state'], options: SharedOptions): Promise<void> {
  return withSession(path, { ...options, keepsDataset: true }, async (session) => {
    const refs = await namedJob(session, name);
    for (const ref of refs) await markJob(session.ports, ref, state, session.by);
    await followAndReport(session, refs);
  });
}
