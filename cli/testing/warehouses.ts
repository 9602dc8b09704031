import { type LocalWarehouse, openLocalWarehouse } from '../../lib/local/warehouse.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { respell } from '../../lib/compiler/naming.ts';
import { openBackend } from '../backend/backend.ts';
import { type Sandbox, throwawayIn } from './throwaway.ts';

/** Where tests get their empty warehouses. */
export interface Sandboxes {
  inRealProject: boolean;
  /** How many may be open at a time. */
  atOnce: number;
  open(manifest: Manifest): Promise<Sandbox>;
  close(): Promise<void>;
}

/** On BigQuery a test is mostly waiting. */
const AT_ONCE_ON_BIGQUERY = 4;
/** DuckDB runs the statements of some while this thread translates those of another. */
const AT_ONCE_LOCALLY = 3;

export async function openSandboxes(env: string | undefined): Promise<Sandboxes> {
  if (env !== undefined) {
    const backend = await openBackend({ env, state: '' });
    const open = async (): Promise<Sandbox> => throwawayIn(backend.ports.warehouse);
    return { inRealProject: true, atOnce: AT_ONCE_ON_BIGQUERY, open, close: () => backend.close() };
  }
  return localSandboxes();
}

/** A warehouse is emptied and used again, which is far faster than opening one. */
function localSandboxes(): Sandboxes {
  const idle: { warehouse: LocalWarehouse; underTest: Manifest[] }[] = [];
  async function openAnother(): Promise<(typeof idle)[number]> {
    const underTest: Manifest[] = [];
    return { underTest, warehouse: await openLocalWarehouse({ respellDynamic: (sql) => respell(sql, underTest) }) };
  }
  return {
    inRealProject: false,
    atOnce: AT_ONCE_LOCALLY,
    async open(manifest) {
      const taken = idle.pop() ?? (await openAnother());
      const { warehouse, underTest } = taken;
      underTest[0] = manifest;
      return { warehouse, discard: () => warehouse.clear().finally(() => idle.push(taken)) };
    },
    async close() {
      await Promise.all(idle.map(({ warehouse }) => warehouse.close()));
    },
  };
}
