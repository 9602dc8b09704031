import { afterAll, beforeAll, beforeEach } from 'vitest';
import { openLocalWarehouse, type LocalWarehouse } from '../../../lib/local/warehouse.ts';

/** A warehouse in memory that is empty at the start of each test. */
export function useWarehouse() {
  let warehouse: LocalWarehouse;
  beforeAll(async () => {
    warehouse = await openLocalWarehouse({ project: 'acme' });
  });
  beforeEach(() => warehouse.clear());
  afterAll(() => warehouse.close());
  return {
    query: (sql: string) => warehouse.query(sql),
    rows: async (sql: string) => (await warehouse.query(sql)).rows,
    describe: (table: string) => warehouse.describe(table),
  };
}
