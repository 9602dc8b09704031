import { respell } from '../../lib/compiler/naming.ts';
import { refuseEscapes } from '../../lib/jobs/code/query.ts';
import type { QueryResult } from '../../lib/ports/warehouse.ts';
import { readScript } from '../../lib/sql/effects/script.ts';
import { SqlError } from '../../lib/sql/error.ts';
import { HOUR, MINUTE } from '../../lib/time/duration.ts';
import { readEnvironment } from '../project/environments.ts';
import { withBackend } from './backend.ts';

/** Runs SQL in BigQuery, with the names and the limits on writing that the environment's jobs have. */
export function queryEnvironment(written: string, env: string): Promise<QueryResult> {
  const { project, projects, datasets } = readEnvironment(env).settings;
  const place = { naming: { environment: { project, projects, datasets } }, jobs: [] };
  refuseEscapes(readScript(written), place);
  const sql = respell(written, [place]);

  return withBackend({ env, state: '' }, async ({ ports: { warehouse, nonce } }) => {
    const id = `noroshi_query_${nonce()}`;
    let job = await warehouse.start(id, {
      kind: 'query',
      sql,
      labels: { noroshi_command: 'query' },
      timeoutMs: 6 * HOUR,
    });
    while (job.state === 'running') job = await warehouse.wait(id, MINUTE);
    if (job.state === 'failed') throw new SqlError(job.error.message, job.error.line);
    return warehouse.result(id);
  });
}
