import { respell } from '../../lib/compiler/naming.ts';
import { type LocalWarehouse, openLocalWarehouse } from '../../lib/local/warehouse.ts';
import { openBackend } from '../backend/backend.ts';
import type { Subject } from './run-test.ts';
import { type TestWarehouse, throwawayIn } from './throwaway.ts';

/** Where tests get their empty warehouses. */
export interface TestWarehouses {
  inRealProject: boolean;
  /** How many may be open at a time. */
  atOnce: number;
  open(subject: Subject): Promise<TestWarehouse>;
  close(): Promise<void>;
}

/** On BigQuery a test is mostly waiting. */
const AT_ONCE_ON_BIGQUERY = 4;
/** DuckDB runs the statements of some while this thread translates those of another. */
const AT_ONCE_LOCALLY = 3;

export async function openTestWarehouses(env: string | undefined): Promise<TestWarehouses> {
  if (env !== undefined) {
    const backend = await openBackend({ env, state: '' });
    const open = async ({ known }: Subject): Promise<TestWarehouse> => throwawayIn(backend.ports.warehouse, known);
    return { inRealProject: true, atOnce: AT_ONCE_ON_BIGQUERY, open, close: () => backend.close() };
  }
  return localWarehouses();
}

/** A warehouse in memory, and the pipeline whose test it serves now. */
interface Slot {
  warehouse: LocalWarehouse;
  subject: Subject;
}

async function openSlot(subject: Subject): Promise<Slot> {
  const warehouse = await openLocalWarehouse({
    respellDynamic: (sql) => respell(sql, [slot.subject.manifest]),
    sources: { scopes: () => (slot.subject.known.scope ? [slot.subject.known.scope] : []) },
  });
  const slot: Slot = { warehouse, subject };
  return slot;
}

/** A warehouse is emptied and used again, which is far faster than opening one. */
function localWarehouses(): TestWarehouses {
  const idle: Slot[] = [];
  return {
    inRealProject: false,
    atOnce: AT_ONCE_LOCALLY,
    async open(subject) {
      const taken = idle.pop() ?? (await openSlot(subject));
      const { warehouse } = taken;
      taken.subject = subject;
      return { warehouse, discard: () => warehouse.clear().finally(() => idle.push(taken)) };
    },
    async close() {
      await Promise.all(idle.map(({ warehouse }) => warehouse.close()));
    },
  };
}
