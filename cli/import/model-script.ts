// A model as the script that its tool would send, for one that a SELECT with a header can't express.
import { anyPartition } from '../../lib/jobs/writing/layout.ts';
import { quoteIfNeeded } from '../../lib/sql/plain-names.ts';
import { quoteName, quoteString, quoteTable } from '../../lib/sql/quote.ts';
import { keepsRows, type Model, type Strategy, Unconvertible } from './original.ts';
import type { Branches } from './sql/branches.ts';
import { combinedQuery } from './sql/queries.ts';
import { readsTable } from './sql/reads.ts';
import { combinedStatements, ifIncremental, inSequence, textsOf } from './sql/statements.ts';
import { fullName } from './sql/table-name.ts';
import { block, inBrackets, type Piece, terminated } from './sql/text.ts';
import { columnOf, partitioningOf } from './table-settings.ts';

export interface Hooks {
  before: Branches<Piece[]>;
  after: Branches<Piece[]>;
}

const NEW_ROWS = 'new_rows';
const KINDS = { view: 'VIEW', materialized_view: 'MATERIALIZED VIEW' } as Partial<Record<Strategy['write'], string>>;
const WIDTH = 110;

/** On one line if they fit there, and otherwise on as few as they need. */
function listOf(items: string[]): string {
  const lines = [''];
  for (const item of items) {
    if (lines.at(-1)!.length + item.length > WIDTH) lines.push('');
    lines[lines.length - 1] += `${item}, `;
  }
  return lines
    .map((line) => line.trimEnd())
    .join('\n  ')
    .slice(0, -1);
}

const tableOf = ({ table }: Model): string => quoteTable(fullName(table));

function creation(model: Model, query: string): string {
  const { strategy, layout, description } = model;
  const options = Object.entries({ ...(description && { description: quoteString(description) }), ...layout.options });
  // IF NOT EXISTS tells the compiler that the script builds a dropped table anew, as its tool did.
  const what = keepsRows(strategy) ? 'TABLE IF NOT EXISTS' : `OR REPLACE ${KINDS[strategy.write] ?? 'TABLE'}`;
  const lines = [
    `CREATE ${what} ${tableOf(model)}`,
    layout.partitionBy !== undefined && `PARTITION BY ${layout.partitionBy}`,
    layout.clusterBy.length > 0 && `CLUSTER BY ${layout.clusterBy.map(quoteIfNeeded).join(', ')}`,
    options.length > 0 && `OPTIONS (${listOf(options.map(([name, sql]) => `${name} = ${sql}`))})`,
  ];
  return terminated(`${lines.filter(Boolean).join('\n')} AS\n${query}`);
}

function grantsOf(model: Model): string[] {
  const on = `${KINDS[model.strategy.write] ? 'VIEW' : 'TABLE'} ${tableOf(model)}`;
  return Object.entries(model.layout.grants ?? {}).flatMap(([role, members]) =>
    members.length === 0 ? [] : `GRANT ${quoteName(role)} ON ${on} TO ${members.map(quoteString).join(', ')};`,
  );
}

/** Writes the statements that put `new_rows` into a table that exists. */
class Placement {
  private readonly model: Model;
  private readonly table: string;
  private readonly columns: string[] | undefined;
  /** What `require_partition_filter` asks for. */
  private readonly filter: string[];

  constructor(model: Model, columns: string[] | undefined) {
    const { partitionBy, options } = model.layout;
    const partitioning = /^true$/i.test(options.require_partition_filter ?? '') && partitioningOf(partitionBy ?? '');
    this.model = model;
    this.table = tableOf(model);
    this.columns = columns;
    this.filter = partitioning ? [anyPartition(columnOf(partitioning))] : [];
  }

  /** The tools match columns by name, and the table's may be in another order than the query's. */
  private inTablesOrder(): string {
    const none = `SELECT * FROM ${this.table} AS target WHERE ${[...this.filter, 'FALSE'].join(' AND ')}`;
    return `${none}\nLEFT UNION ALL BY NAME\nSELECT * FROM ${NEW_ROWS}`;
  }

  private insert(): string {
    if (!this.columns) return `INSERT INTO ${this.table}\n${this.inTablesOrder()};`;
    return `INSERT INTO ${this.table} (${listOf(this.columns.map(quoteIfNeeded))})\nSELECT * FROM ${NEW_ROWS};`;
  }

  private mergeOn(condition: string, clause: string): string {
    const names = this.columns?.map(quoteIfNeeded);
    return [
      `MERGE ${this.table} AS target`,
      `USING ${names ? NEW_ROWS : inBrackets(this.inTablesOrder())} AS source`,
      `ON ${condition}`,
      clause,
      `WHEN NOT MATCHED THEN INSERT ${names ? `(${listOf(names)})\nVALUES (${listOf(names)})` : 'ROW'};`,
    ].join('\n');
  }

  private merge({ key, only = [], updates, keeps = [] }: Extract<Strategy, { write: 'merge' }>): string[] {
    const paths = key.map((path) => path.split('.').map(quoteIfNeeded).join('.'));
    const matches = [...paths.map((path) => `target.${path} = source.${path}`), ...only.map((sql) => `(${sql})`)];
    const condition = [...matches, ...this.filter].join('\n  AND ');
    const kept = new Set(keeps.map((name) => name.toLowerCase()));
    const updated = (updates ?? this.columns?.filter((name) => !kept.has(name.toLowerCase())))?.map(quoteIfNeeded);
    if (updated) {
      const pairs = updated.map((name) => `${name} = source.${name}`);
      return [this.mergeOn(condition, `WHEN MATCHED THEN UPDATE SET ${listOf(pairs)}`)];
    }
    if (keeps.length > 0) {
      throw new Unconvertible(
        'Its merge leaves some columns alone, and a `*` hides which the others are. Name them in the model, or give the catalog, and import again.',
      );
    }
    return [
      'BEGIN TRANSACTION;',
      `MERGE ${this.table} AS target USING ${NEW_ROWS} AS source\nON ${condition}\nWHEN MATCHED THEN DELETE;`,
      this.insert(),
      'COMMIT TRANSACTION;',
    ];
  }

  private overwrite({ replaces, only = [] }: Extract<Strategy, { write: 'overwrite' }>): string[] {
    const { partitionBy } = this.model.layout;
    const conditions = [replaces ?? `${partitionBy} IN UNNEST(new_partitions)`, ...only.map((sql) => `(${sql})`)];
    const merge = this.mergeOn(
      'FALSE',
      `WHEN NOT MATCHED BY SOURCE AND ${[...conditions, ...this.filter].join(' AND ')} THEN DELETE`,
    );
    if (replaces !== undefined) return [merge];
    const partitions = `SELECT DISTINCT ${partitionBy} FROM ${NEW_ROWS} WHERE ${partitionBy} IS NOT NULL`;
    return [block([`DECLARE new_partitions DEFAULT ARRAY(${partitions});`, merge])];
  }

  statements(): string[] {
    const { strategy } = this.model;
    if (strategy.write === 'merge') return this.merge(strategy);
    return strategy.write === 'overwrite' ? this.overwrite(strategy) : [this.insert()];
  }
}

const staging = (query: string): string => terminated(`CREATE TEMP TABLE ${NEW_ROWS} AS\n${query}`);

function incrementalStatements(model: Model, { before, after }: Hooks, columns: string[] | undefined): string[] {
  const { query, table } = model;
  const placing = new Placement(model, columns).statements();
  const apart = { first: [creation(model, query.first)], later: [staging(query.later), ...placing] };
  const [opening, closing] = [combinedStatements(before), combinedStatements(after)];
  if (!opening || !closing) {
    const whole = (branch: keyof Branches<string>): string[] => [
      block(inSequence(before[branch], [...apart[branch], ...textsOf(after[branch])])),
    ];
    return ifIncremental({ first: whole('first'), later: whole('later') });
  }
  // A query can't name a table that does not exist, whatever its conditions.
  const either = readsTable(query.later, table) ? undefined : combinedQuery(query);
  if (either === undefined) return [...opening, ...ifIncremental(apart), ...closing];
  const first = [creation(model, `SELECT * FROM ${NEW_ROWS}`)];
  return [...opening, staging(either), ...ifIncremental({ first, later: placing }), ...closing];
}

export function scriptOf(model: Model, hooks: Hooks, columns: () => string[] | undefined): string {
  const statements = keepsRows(model.strategy)
    ? incrementalStatements(model, hooks, columns())
    : inSequence(hooks.before.first, [creation(model, model.query.first), ...textsOf(hooks.after.first)]);
  return [...statements, ...grantsOf(model)].join('\n\n');
}
