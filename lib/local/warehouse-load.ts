import { stringSql } from './duckdb/storage.ts';

/** Room for the longest row of a raw file after its quotes are doubled, and for what a transform adds. */
const LINE_BYTES = 16 * 1024 * 1024;

/** A DuckDB query for the rows of staged chunks, whose URIs are paths. */
export function stagedRowsQuery({ uris }: { uris: string[] }, columns: { type: string; duckdbType: string }[]): string {
  // DuckDB takes every path for a glob.
  const paths = uris.map((path) => stringSql(path.replace(/[*?[]/g, '[$&]')));
  // Read as a plain TIMESTAMP, a value would lose its offset without a word.
  const types = columns.map(({ type, duckdbType }) => (type === 'TIMESTAMP' ? 'TIMESTAMPTZ' : duckdbType));
  const values = columns.map(({ type }, at) => (type === 'TIMESTAMP' ? `make_timestamp(epoch_us(c${at}))` : `c${at}`));
  const options = [
    `columns = {${types.map((type, at) => `c${at}: ${stringSql(type)}`).join(', ')}}`,
    'auto_detect = false, hive_partitioning = false, header = false, allow_quoted_nulls = false',
    String.raw`delim = ',', quote = '"', escape = '"', new_line = '\n'`,
    `max_line_size = ${LINE_BYTES}, buffer_size = ${2 * LINE_BYTES}`,
    // Still one thread to a chunk. Starting inside one would mean guessing whether a line break is quoted.
    'parallel = false',
  ];
  return `SELECT ${values.join(', ')} FROM read_csv([${paths.join(', ')}], ${options.join(', ')})`;
}
