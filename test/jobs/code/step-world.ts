import { join } from 'node:path';
import { readPipelines } from '../../../cli/project/read-pipelines.ts';
import { publishRevision } from '../../../cli/revisions/publish.ts';
import type { CompileOptions } from '../../../lib/compiler/driver/compile.ts';
import { retryRun } from '../../../lib/engine/operations/runs.ts';
import { nodeThreads } from '../../../lib/jobs/code/threads/node-threads.ts';
import { openLocalSecrets } from '../../../lib/local/secrets.ts';
import { folderWith } from '../../cli/noroshi.ts';
import { by, openWorld } from '../../engine/world.ts';

export const RUN = { pipeline: 'p', run: '2027-01-02' };
export const SECRET = 'tr0ub4dor/&3 "x"';

/** A `*.job.ts` whose default export has this body, from line 5 on. */
export const step = (body: string, header = 'retries: 0', more = '') =>
  `/* noroshi\n${header}\n*/\nexport default async function (ctx: any) {\n${body}\n}\n${more}`;

/** The pipeline `p` on the real handlers and real threads. `said` is what its code has logged. */
export async function openSteps(files: Record<string, string>, options: CompileOptions = {}) {
  const world = await openWorld({});
  const listeners: ((line: string) => void)[] = [];
  const said: string[] = [];
  Object.assign(world.ports, {
    threads: { ...nodeThreads, settles: (work: Promise<unknown>) => nodeThreads.settles(work, 5) },
    secrets: openLocalSecrets({ PARTNER_KEY: SECRET }),
    log(entry) {
      world.logs.push(entry);
      if (entry.severity !== 'INFO' || entry.event) return;
      said.push(entry.message.replace(/^.*?: /, ''));
      for (const listener of listeners) listener(said.at(-1)!);
    },
  });

  async function deploy(texts: Record<string, string>) {
    const inFolder = Object.entries(texts).map(([path, text]) => [`p/${path}`, text]);
    const [manifest] = readPipelines(join(folderWith(Object.fromEntries(inFolder)), 'p'), options).manifests;
    await publishRevision(world.ports, manifest);
  }
  await deploy(files);

  const jobs = () => world.jobs(RUN.pipeline, RUN.run);
  return {
    ...world,
    said,
    deploy,
    jobs,
    hears: (text: string) => new Promise<void>((resolve) => listeners.push((line) => line === text && resolve())),
    run: (more = {}) => world.run(RUN.pipeline, RUN.run, more).then(jobs),
    retry: () =>
      retryRun(world.ports, RUN, { by })
        .then(() => world.drain())
        .then(jobs),
  };
}
