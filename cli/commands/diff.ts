import { existsSync } from 'node:fs';
import pMap from 'p-map';
import { summaryOf } from '../../lib/engine/rules/withheld.ts';
import { FAN_OUT } from '../../lib/engine/store.ts';
import { didYouMean } from '../../lib/near-miss.ts';
import { SqlError } from '../../lib/sql/error.ts';
import { UserError } from '../../lib/user-error.ts';
import { withSandbox } from '../backend/backend.ts';
import { type BuiltTable, readBuilt } from '../diff/built.ts';
import { compare, type Comparison, hasColumns, type TableDiff } from '../diff/compare.ts';
import { asMarkdown, asText, type Report, type Uncompared } from '../diff/report.ts';
import { locate } from '../runs/locate.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { stateOf } from '../sandbox/state.ts';
import { EXIT, type ExitCode, type SharedOptions } from '../terminal/conventions.ts';
import { print, printJson } from '../terminal/output.ts';

interface Options extends Omit<SharedOptions, 'format'> {
  format: 'text' | 'json' | 'markdown';
  key?: string;
  ignore?: string;
  examples?: boolean;
}

/** On a laptop each comparison uses every core, and on BigQuery it is mostly waiting. */
const TABLES_AT_ONCE = { laptop: 1, bigquery: 8 };

export default async function diff(path: string, name: string | undefined, options: Options): Promise<ExitCode> {
  const { names } = locate(path, options);
  if (!existsSync(stateOf(options)))
    throw new UserError(`The sandbox ${options.sandbox} has run nothing from here. \`noroshi run\` builds it.`);
  const report = await withSandbox(options, async ({ ports, sandbox }): Promise<Report> => {
    const { tables, unfinished } = await readBuilt(ports, names);
    const found = await pMap(tables, (table) => comparisonOf(sandbox, table, options), FAN_OUT);
    const chosen = choose(sandbox, found.flat(), name);
    const concurrency = TABLES_AT_ONCE[options.env === undefined ? 'laptop' : 'bigquery'];
    const compared = await pMap(chosen, (one) => outcomeOf(sandbox.short(one.table.name), one), { concurrency });
    return { sandbox: sandbox.name, tables: compared.sort((a, b) => (a.name < b.name ? -1 : 1)), unfinished };
  });
  if (options.format === 'json') printJson(report);
  else print(options.format === 'markdown' ? asMarkdown(report) : asText(report));
  return report.tables.some((table) => 'error' in table) ? EXIT.failed : EXIT.done;
}

/** None for a routine, and for a table that has expired. */
async function comparisonOf(sandbox: Sandbox, table: BuiltTable, options: Options): Promise<Comparison[]> {
  if (!(await sandbox.has(table.name))) return [];
  const { warehouse } = sandbox.ground;
  const sideOf = async (name: string): Promise<Comparison['real']> => ({ name, info: await warehouse.describe(name) });
  const [real, own] = await Promise.all([sideOf(table.name), sideOf(sandbox.inside(table.name))]);
  // The output of a command that acts on an environment often goes to a build's log, where no row belongs.
  const { format, env, examples = env === undefined || process.stdout.isTTY === true } = options;
  const withExamples = examples && format !== 'markdown';
  const [key, ignore] = [options.key, options.ignore].map((list) => list?.split(',').map((column) => column.trim()));
  return (real.info ?? own.info) ? [{ warehouse, table, real, sandbox: own, key, ignore, withExamples }] : [];
}

function choose(sandbox: Sandbox, all: Comparison[], name: string | undefined): Comparison[] {
  const nameOf = ({ table }: Comparison): string => sandbox.short(table.name);
  const chosen = name === undefined ? all : all.filter((one) => nameOf(one) === sandbox.short(name));
  if (name !== undefined && chosen.length === 0) {
    const advice = didYouMean(name, all.map(nameOf)) || ' Leave it out, to compare all that it has built.';
    throw new UserError(`The sandbox ${sandbox.name} has not built ${name}.${advice}`);
  }
  const { key, ignore = [] } = chosen[0] ?? {};
  const field = ignore.find((column) => column.includes('.'));
  if (field !== undefined)
    throw new UserError(`--ignore takes whole columns, and ${field} is a field. Name its column.`);
  const lacking = [...(key ? [key] : []), ...ignore.map((column) => [column])].find(
    (columns) => !chosen.some((one) => hasColumns(one, columns)),
  );
  if (lacking) {
    const problem = name === undefined ? 'No table has' : `${name} does not have`;
    throw new UserError(
      `${problem} ${lacking.join(', ')}, both in the sandbox and as it really is. Name other columns.`,
    );
  }
  return chosen;
}

async function outcomeOf(name: string, comparison: Comparison): Promise<TableDiff | Uncompared> {
  const { real } = comparison;
  const failed = (error: string, summary = error): Uncompared => ({ name, error, summary });
  if (real.info?.columns.length === 0) return failed('This account may not look at the real table.');
  try {
    return { name, ...(await compare(comparison)) };
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
    return failed(error.message, summaryOf(error.message, 'The warehouse gave an error, which --format text shows.'));
  }
}
