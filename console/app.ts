import { readFile } from 'node:fs/promises';
import { Hono, type Context } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { followersOf } from '../lib/engine/operations/runs.ts';
import type { JobRef, RunRef } from '../lib/engine/rules/records.ts';
import { digest } from '../lib/digest.ts';
import { UserError } from '../lib/user-error.ts';
import { packagePath } from '../lib/frontends/package-path.ts';
import { name, perform } from './api/actions.ts';
import { confinement, ownPagesOnly } from './security.ts';
import type { Picture } from './cache/run-cache.ts';
import { readGrid } from './read/grid.ts';
import { readJob } from './read/job.ts';
import { readOverview } from './read/overview.ts';
import { readRun } from './read/run.ts';
import type { Site } from './api/session.ts';
import type { Reply } from './api/views.ts';
import { GOOGLE_PACE, LAPTOP_PACE, Watch } from './cache/poller.ts';

const MAX_REQUEST_BYTES = 1 << 20;
const FILES = {
  '/': ['index.html', 'text/html'],
  '/main.js': ['main.js', 'text/javascript'],
  '/main.css': ['main.css', 'text/css'],
} as const;

/** The page itself holds no data, so only what is under /api needs the token. */
export function createApp(site: Site, token: string): Hono {
  const { ports } = site.backend;
  const watch = new Watch(ports, site.google ? GOOGLE_PACE : LAPTOP_PACE);
  // Google's clients load while the person opens the address. If this fails, so does the page's request, which says why.
  if (site.google) void Promise.allSettled([watch.look(), ports.objects.flags.stat('catalogue/')]);
  const app = new Hono().use(confinement, ownPagesOnly).onError(refuse);
  for (const [path, [file, type]] of Object.entries(FILES)) {
    const headers = { 'Content-Type': `${type}; charset=utf-8` };
    app.get(path, async (context) =>
      context.body(await readFile(packagePath('dist/console', file), 'utf8'), 200, headers),
    );
  }
  app.use('/api/*', bearerAuth({ token }), bodyLimit({ maxSize: MAX_REQUEST_BYTES }));

  function view(path: string, readView: (picture: Picture, context: Context) => Promise<unknown>): void {
    app.get(path, async (context) => {
      const { picture, stamp: seen } = await watch.look(context.req.query('stamp') === undefined);
      const isIdle = site.backend.work !== undefined && !site.working;
      const about = { environment: site.commands.env, operator: site.by, notice: site.notice, isIdle };
      const stamp = digest(seen, JSON.stringify(about));
      if (context.req.query('stamp') === stamp) return context.body(null, 204);
      return context.json({ stamp, ...about, view: await readView(picture, context) } satisfies Reply<unknown>);
    });
  }
  view('/api/overview', readOverview);
  view('/api/grid', (picture, context) =>
    readGrid(picture, nameIn(context, 'pipeline'), countIn(context, 'page') ?? 0),
  );
  view('/api/run', (picture, context) => readRun(picture, site, runIn(context)));
  view('/api/job', (picture, context) => readJob(picture, site, jobIn(context), countIn(context, 'attempt')));

  app.get('/api/followers', async (context) => {
    const { picture } = await watch.look();
    return context.json(await followersOf(picture.ports, jobIn(context), context.req.query('force') === 'true'));
  });
  app.post('/api/actions', async (context) => {
    const request: unknown = await context.req.json().catch(() => undefined);
    return context.json({ said: await perform(site, request).finally(() => watch.hurry()) });
  });
  return app;
}

function nameIn(context: Context, key: string): string {
  const { data } = name.safeParse(context.req.query(key));
  if (data === undefined) throw new UserError(`This address names no ${key}. Start again from the overview.`);
  return data;
}

function countIn(context: Context, key: string): number | undefined {
  const text = context.req.query(key);
  if (text !== undefined && !/^\d{1,4}$/.test(text))
    throw new UserError(`The ${key} in this address is not a number below 10,000.`);
  return text === undefined ? undefined : Number(text);
}

const runIn = (context: Context): RunRef => ({ pipeline: nameIn(context, 'pipeline'), run: nameIn(context, 'run') });
const jobIn = (context: Context): JobRef => ({ ...runIn(context), job: nameIn(context, 'job') });

/** Whoever holds the token is the operator, and needs to see a service's own words, such as a missing permission. */
function refuse(error: Error, context: Context): Response {
  if (error instanceof HTTPException) return error.getResponse();
  return context.text(error.message, error instanceof UserError ? 400 : 500);
}
