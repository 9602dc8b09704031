import pMap from 'p-map';
import type { IngestSpec } from '../../../compiler/ingest/spec.ts';
import type { Bucket, ObjectInfo } from '../../../ports/objects.ts';
import { storedIn } from './container/stored-file.ts';

/**
 * Whether an attempt's files can go to the warehouse as Parquet, with some columns not decoded. One load takes one format,
 * and BigQuery wants one schema in all its objects, so it is all of the files or none.
 */
export async function canCopyAll(
  bucket: Pick<Bucket, 'stream'>,
  files: Omit<ObjectInfo, 'createdAt'>[],
  spec: IngestSpec,
): Promise<boolean> {
  // By name, so that other files cost no request. Parquet under another name is still read, only more slowly.
  if (files.length === 0 || !files.every(({ name }) => spec.format === 'parquet' || /\.(parquet|parq|pq)$/i.test(name)))
    return false;
  const { copiedSchemaOf } = await import('./parquet/copy-plan.ts');
  const schemas = await pMap(files, (file) => copiedSchemaOf(storedIn(bucket, file), spec), { concurrency: 8 });
  return schemas.every((schema) => schema !== undefined && schema === schemas[0]);
}
