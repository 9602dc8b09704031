import { followersOf, rerunJob } from '../../lib/engine/operations/runs.ts';
import { followAndReport } from '../runs/follow.ts';
import { namedJob, withSession } from '../runs/session.ts';
import { EXIT, type ExitCode, type SharedOptions } from '../terminal/conventions.ts';
import { print, printJson } from '../terminal/output.ts';
import { formatTable } from '../terminal/table.ts';

interface Options extends SharedOptions {
  force?: boolean;
  dryRun?: boolean;
}

export default function rerun(path: string, name: string, options: Options): Promise<ExitCode> {
  return withSession(path, { ...options, keepsDataset: true }, async (session) => {
    const { ports, by } = session;
    const refs = await namedJob(session, name);
    const followers = (await Promise.all(refs.map((ref) => followersOf(ports, ref, options.force)))).flat();
    if (options.dryRun) {
      const jobs = [...refs.map((ref) => ({ ...ref, runsAgain: true })), ...followers];
      const rows = jobs.map(({ pipeline, run, job, runsAgain }) => [
        pipeline,
        run,
        job,
        runsAgain ? 'runs again' : 'goes stale',
      ]);
      if (options.format === 'json') printJson({ jobs: jobs.map(({ job, ...rest }) => ({ id: job, ...rest })) });
      else print(formatTable(undefined, rows));
      return EXIT.done;
    }
    for (const ref of refs) await rerunJob(ports, ref, { by, force: options.force });
    return followAndReport(session, [...refs, ...followers]);
  });
}
