// Goes through a script's statements, and decides for each table that it replaces whether anything would be lost.
import type { TableInfo } from '../../ports/warehouse.ts';
import { isWrite } from '../../sql/effects/effect.ts';
import { hiddenPoliciesRefusal } from '../writing/hidden-policies.ts';
import { safeguardsOf } from './at-stake.ts';
import type { Insertion } from './insertions.ts';
import { insertBeforeRename, insertOptions, optionsStatedBy, partitionsBy } from './stated-options.ts';
import { changeOf, tablesOfPath, type TableChange } from './table-changes.ts';
import type { Unfolded } from './unfold.ts';

export interface Facts {
  statements: Unfolded[];
  /** The tables that the job is known to write. */
  writes: string[];
  /** The tables as they were before the script ran, or before an earlier query of this step dropped them. */
  tables: Map<string, TableInfo | undefined>;
  /** Dropped by an earlier query of this step. */
  dropped: string[];
  /** Whether something other than these statements will make the table again. */
  isMadeElsewhere: (table: string) => boolean;
  /** The later job that makes the table again without setting this option, if there is one. */
  remakerWithout: (table: string, option: string) => string | undefined;
}

export type Ruling =
  /** `dropped` are the tables that it takes away and does not make again. */
  { insertions: Insertion[]; dropped: string[] } | { refusal: string; origin: Unfolded['origin'] };

const isSureAfter = (later: Unfolded, earlier: Unfolded | undefined): boolean =>
  later.conditions.every((scope) => earlier?.conditions.includes(scope));

const subjectOf = ({ within }: Unfolded): string => within ?? 'this';

/** The policies created by the statements that directly follow, before anything else can fail or leave the script. */
function policiesRightAfter(statements: Unfolded[], at: number, table: string): string[] {
  const names: string[] = [];
  for (const next of statements.slice(at + 1)) {
    const { statement } = next.step;
    if (!['create policy', 'drop policy', 'grant', 'alter'].includes(statement.kind)) break;
    if (!isSureAfter(next, statements[at])) break;
    if (statement.kind === 'create policy' && tablesOfPath(next, statement.path).includes(table))
      names.push(statement.name.name);
  }
  return names;
}

function policyRefusal(maker: Unfolded, table: string, lost: string[] | undefined): string {
  const what = lost
    ? `row ${lost.length > 1 ? 'policies' : 'policy'} ${lost.join(', ')}`
    : 'row policies or policy tags';
  const again = lost ? ', or create each policy again directly after this statement, in the same script or query' : '';
  return (
    `${subjectOf(maker)} would replace ${table} and so drop its ${what}. ` +
    `Write TRUNCATE TABLE ${table}; INSERT INTO ${table} SELECT ... instead${again}`
  );
}

class Walk {
  readonly insertions: Insertion[] = [];
  /** The statement that took each table away. */
  readonly gone = new Map<string, Unfolded | undefined>();
  readonly #facts: Facts;
  /** The policies that each table has at this point of the script, where that has changed. */
  readonly #policies = new Map<string, string[]>();
  /** The policies that the script drops by name, and so means to lose. */
  readonly #givenUp = new Map<string, string[]>();
  /** The options that the script itself sets on each table. */
  readonly #stated = new Map<string, string[]>();

  constructor(facts: Facts) {
    this.#facts = facts;
    for (const table of facts.dropped) this.gone.set(table, undefined);
    for (const one of facts.statements) {
      const { statement } = one.step;
      if (statement.kind === 'alter') for (const table of tablesOfPath(one, statement.path)) this.#state(table, one);
    }
  }

  #state(table: string, by: Unfolded): void {
    this.#stated.set(table, [...(this.#stated.get(table) ?? []), ...optionsStatedBy(by)]);
  }

  #policiesOf(table: string): string[] {
    return this.#policies.get(table) ?? this.#facts.tables.get(table)?.rowPolicies ?? [];
  }

  /** The row policies that the table must have at the end. Undefined if it has access rules that SQL can't recreate. */
  owedBy(table: string): string[] | undefined {
    const info = this.#facts.tables.get(table);
    return info?.protected ? info.rowPolicies?.filter((name) => !this.#givenUp.get(table)?.includes(name)) : [];
  }

  /** Returns a refusal if the statement loses anything. */
  step(one: Unfolded, at: number): string | undefined {
    this.#notePolicy(one);
    const { removes, makes, source } = changeOf(one, this.#facts.writes);
    const inherited = source && source.how !== 'LIKE' ? this.#policiesOf(source.table) : [];
    for (const table of removes) this.gone.set(table, one);
    for (const table of makes) {
      if (!this.gone.has(table) && this.#facts.tables.get(table)) continue;
      const present = [...inherited, ...policiesRightAfter(this.#facts.statements, at, table)];
      const lost = this.owedBy(table)?.filter((name) => !present.includes(name));
      if (lost?.length !== 0)
        return hiddenPoliciesRefusal(table, this.#facts.tables.get(table)) ?? policyRefusal(one, table, lost);
      const refusal = this.#keepOptions(one, table, source);
      if (refusal !== undefined) return refusal;
      this.#policies.set(table, inherited);
      if (isSureAfter(one, this.gone.get(table))) this.gone.delete(table);
    }
    return undefined;
  }

  #notePolicy(one: Unfolded): void {
    const { statement } = one.step;
    if (statement.kind !== 'create policy' && statement.kind !== 'drop policy') return;
    for (const table of tablesOfPath(one, statement.path)) {
      const present = this.#policiesOf(table);
      const named = statement.name ? [statement.name.name] : present;
      const isSure = one.conditions.length === 0;
      if (statement.kind === 'create policy') {
        if (isSure) this.#policies.set(table, [...present, ...named]);
        continue;
      }
      const left = present.filter((name) => !named.includes(name));
      this.#policies.set(table, left);
      if (isSure) this.#givenUp.set(table, [...(this.#givenUp.get(table) ?? []), ...named]);
    }
  }

  #keepOptions(maker: Unfolded, table: string, source: TableChange['source']): string | undefined {
    const { statement } = maker.step;
    // A load that overwrites a table keeps its options.
    if (statement.kind === 'load data' && this.gone.get(table) === maker) return undefined;
    const [info, model] = [table, source?.table ?? ''].map((name) => this.#facts.tables.get(name));
    const settled = [
      ...optionsStatedBy(maker),
      ...(this.#stated.get(table) ?? []),
      ...(source ? [...Object.keys(safeguardsOf(model)), ...(this.#stated.get(source.table) ?? [])] : []),
    ];
    if (!info) this.#state(table, maker);
    const missing = Object.entries(safeguardsOf(info)).filter(([name]) => !settled.includes(name));
    if (missing.length === 0) return undefined;

    const list = missing.map(([name, value]) => `${name} = ${value}`).join(', ');
    const column = info?.partitionedBy ?? info?.requiredFilter ?? '';
    const fits =
      missing.every(([name]) => name === 'expiration_timestamp') ||
      (partitionsBy(maker, column) ?? (source?.how === 'RENAME' || model?.partitionedBy === column));
    // A step that has already dropped the table is past refusing, since nothing would remember its options.
    const isSwap = source?.how === 'RENAME' && this.#facts.dropped.includes(table);
    const takesThem = !info?.partitionedBy || model?.partitionedBy === column;
    const insertion = fits && (isSwap && takesThem ? insertBeforeRename : insertOptions)(maker, list);
    if (insertion) {
      this.insertions.push(insertion);
      return undefined;
    }
    const cleared = missing.map(([name]) => `${name} = NULL`).join(', ');
    const advice = fits
      ? `Give the new table OPTIONS (${list}), or use TRUNCATE TABLE and INSERT`
      : `Partition it by ${column} as before, or first run ALTER TABLE ${table} SET OPTIONS (${cleared})`;
    return `${subjectOf(maker)} would replace ${table} and so drop its ${missing.map(([name]) => name).join(' and ')}. ${advice}`;
  }
}

/** Refuses SQL that can't be read, if the job writes a protected table that none of its readable statements writes. */
function unseenRefusal({ statements, writes, tables }: Facts): Ruling | undefined {
  const unseen = statements.find(({ isUnseen }) => isUnseen);
  if (!unseen) return undefined;
  const inSight = statements.flatMap(({ step, tablesAt, isUnseen }) =>
    isUnseen ? [] : step.references.filter(isWrite).flatMap((reference) => tablesAt(reference.name, reference)),
  );
  const table = writes.find((name) => tables.get(name)?.protected && !inSight.includes(name));
  if (table === undefined) return undefined;
  const [what, advice] =
    unseen.step.kind === 'call'
      ? [`the procedure ${unseen.step.target?.name}`, "Create the procedure in one of a pipeline's files"]
      : [subjectOf(unseen), `Start the text with the statement's own words, as in 'INSERT INTO ${table} ' || query`];
  const refusal = `${what} can't be read, and would drop the row policies or policy tags of ${table} if it replaced that table. ${advice}`;
  return { refusal, origin: unseen.origin };
}

function optionsRefusal({ tables, remakerWithout }: Facts, table: string, remover: Unfolded): string | undefined {
  for (const option of Object.keys(safeguardsOf(tables.get(table)))) {
    const maker = remakerWithout(table, option);
    if (maker === undefined) continue;
    const problem = `${subjectOf(remover)} would take away ${table}, and ${maker} would make it again without its ${option}`;
    return `${problem}. Leave the table to a CREATE OR REPLACE in ${maker}, or give it that option there`;
  }
  return undefined;
}

export function ruleOnReplacements(facts: Facts): Ruling {
  const walk = new Walk(facts);
  for (const [at, one] of facts.statements.entries()) {
    const refusal = walk.step(one, at);
    if (refusal !== undefined) return { refusal, origin: one.origin };
  }
  for (const [table, remover] of walk.gone) {
    if (!remover || !facts.isMadeElsewhere(table)) continue;
    if (walk.owedBy(table)?.length === 0) {
      const refusal = optionsRefusal(facts, table, remover);
      if (refusal !== undefined) return { refusal, origin: remover.origin };
      continue;
    }
    const problem = `${subjectOf(remover)} would take away ${table} with its row policies or policy tags, and it would be made again without them`;
    return {
      refusal: `${problem}. Write TRUNCATE TABLE ${table} instead, and fill it with INSERT`,
      origin: remover.origin,
    };
  }
  return unseenRefusal(facts) ?? { insertions: walk.insertions, dropped: [...walk.gone.keys()] };
}
