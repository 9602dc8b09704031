import { markCurrentDate } from './current-date.ts';
import { findSources } from './sources.ts';
import { splitStatements, type Statement } from './statements.ts';
import { type Head, type Named, readHead } from './targets.ts';
import { scan, type Token } from './tokens.ts';

export interface ScannedStatement extends Statement {
  head: Head;
  /** What it reads, then what it writes. Temporary tables and functions are left out. */
  references: Named[];
}

export interface Script {
  sql: string;
  tokens: Token[];
  statements: ScannedStatement[];
  /** The word stands somewhere in it, if only in a string or a comment. */
  hasCurrentDate: boolean;
}

function temporaryKey({ kind, name }: Named): string {
  return `${kind} ${name.toLowerCase().replace(/^_session\./, '')}`;
}

/** Finds a script's statements and all that they name. It takes any text, valid or not. */
export function scanScript(sql: string): Script {
  const tokens = scan(sql);
  const temporary = new Set<string>();
  const hasCurrentDate = /CURRENT_DATE/i.test(sql);
  const isLasting = (named: Named): boolean =>
    !(temporary.size > 0 && temporary.has(temporaryKey(named))) && !/(^|\.)_SESSION\./i.test(named.name);
  const statements = splitStatements(tokens).map((statement): ScannedStatement => {
    const { from, to, control, scope } = statement;
    const head = readHead(tokens, statement);
    if (hasCurrentDate) markCurrentDate(tokens, statement, head);
    const references = head.named.filter(({ effect }) => effect === 'read');
    for (const { kind, name, first, next } of findSources(tokens, head.body, to, head)) {
      // A name before a column list looks like a call.
      if (!head.named.some((target) => target.first === first || (kind === 'routine' && target.next === next)))
        references.push({ name, first, next, kind, effect: 'read' });
    }
    for (const target of head.named) if (target.effect !== 'read') references.push(target);
    // A temporary table's own query may read a lasting one of that name.
    const lasting = references.filter((named) => isLasting(named) && !(head.temporary && named === head.named[0]));
    if (head.temporary && head.named[0]) temporary.add(temporaryKey(head.named[0]));
    return { from, to, control, scope, head, references: lasting };
  });
  return { sql, tokens, statements, hasCurrentDate };
}

export interface Tables {
  reads: string[];
  writes: string[];
}

/**
 * The tables and views that SQL reads and writes, as written, without backticks, CTEs or temporary tables.
 * The target of a DML statement is a write only. SQL inside strings is not looked at.
 */
export function tablesOf(sql: string): Tables {
  const reads = new Set<string>();
  const writes = new Set<string>();
  for (const { references } of scanScript(sql).statements) {
    for (const { kind, name, effect } of references)
      if (kind === 'table') (effect === 'read' ? reads : writes).add(name);
  }
  return { reads: [...reads].sort(), writes: [...writes].sort() };
}
