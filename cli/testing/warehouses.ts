import { type LocalWarehouse, openLocalWarehouse } from '../../lib/local/warehouse.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { respell } from '../../lib/compiler/naming.ts';
import { openBackend } from '../backend/backend.ts';
import { type TestWarehouse, throwawayIn } from './throwaway.ts';

/** Where tests get their empty warehouses. */
export interface TestWarehouses {
  inRealProject: boolean;
  /** How many may be open at a time. */
  atOnce: number;
  open(manifest: Manifest): Promise<TestWarehouse>;
  close(): Promise<void>;
}

/** On BigQuery a test is mostly waiting. */
const AT_ONCE_ON_BIGQUERY = 4;
/** DuckDB runs the statements of some while this thread translates those of another. */
const AT_ONCE_LOCALLY = 3;

export async function openTestWarehouses(env: string | undefined): Promise<TestWarehouses> {
  if (env !== undefined) {
    const backend = await openBackend({ env, state: '' });
    const open = async (): Promise<TestWarehouse> => throwawayIn(backend.ports.warehouse);
    return { inRealProject: true, atOnce: AT_ONCE_ON_BIGQUERY, open, close: () => backend.close() };
  }
  return localWarehouses();
}

/** A warehouse is emptied and used again, which is far faster than opening one. */
function localWarehouses(): TestWarehouses {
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
