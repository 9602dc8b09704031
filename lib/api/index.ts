export type { RowContext, Transform } from '../jobs/ingest/reading/transform.ts';
export type { RunInfo } from '../ports/threads.ts';
export type { Column, QueryResult, Value } from '../ports/warehouse.ts';
export { type Tables, tablesOf } from '../sql/effects/script.ts';
export type { Parameter, StepContext, StepObjects } from '../jobs/code/context.ts';
export { openLocalWarehouse, type LocalWarehouse, type LocalWarehouseOptions } from '../local/warehouse.ts';
