import { join } from 'node:path';
import { loadRevision, readCatalogue } from '../../lib/engine/catalogue.ts';
import type { ReadPorts } from '../../lib/engine/store.ts';
import type { LocalWarehouse, LocalWarehouseOptions } from '../../lib/local/warehouse.ts';
import { warn } from '../terminal/output.ts';

export type Respelling = LocalWarehouseOptions['respellDynamic'];

/** For SQL that the compiler never saw: makes it name tables as the pipelines that have run here do. */
export async function readRespelling(ports: ReadPorts): Promise<(sql: string) => string> {
  const [{ respell }, entries] = await Promise.all([import('../../lib/compiler/naming.ts'), readCatalogue(ports)]);
  const graphs = await Promise.all(entries.map(({ pipeline, revision }) => loadRevision(ports, pipeline, revision)));
  const manifests = graphs.map(({ manifest }) => manifest);
  return (sql) => respell(sql, manifests);
}

/** The laptop's tables. If another process holds them, says which and waits. */
export async function openStateWarehouse(stateDir: string, respellDynamic: Respelling): Promise<LocalWarehouse> {
  const { openLocalWarehouse } = await import('../../lib/local/warehouse.ts');
  return openLocalWarehouse({
    path: join(stateDir, 'warehouse.duckdb'),
    respellDynamic,
    onWait: ({ pid, path }) =>
      warn(`Waiting for ${pid === undefined ? 'another process' : `process ${pid}`}, which holds ${path}.`),
  });
}
