import { scanScript, tablesOf } from '../../sql/scanner/script.ts';

/** The tables that `reset` changes and the script writes. Before its first run, they may not exist. */
export function tablesToClear(reset: string, script: string): string[] {
  const { writes } = tablesOf(script);
  return tablesOf(reset).writes.filter((table) => writes.includes(table));
}

/** `reset`, with a no-op for each DML statement on a table that is not there and so has nothing to clear. */
export function withoutTables(reset: string, absent: string[]): string {
  const { tokens, statements } = scanScript(reset);
  return statements.reduceRight((sql, { from, to, head }) => {
    const isMoot = head.kind === 'dml' && head.named.some(({ name }) => absent.includes(name));
    return isMoot ? `${sql.slice(0, tokens[from]!.start)}SELECT 1${sql.slice(tokens[to - 1]!.end)}` : sql;
  }, reset);
}
