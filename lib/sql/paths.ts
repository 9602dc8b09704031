import { type Token, wordSet } from './scanner/tokens.ts';

export const RESERVED = wordSet(
  `ALL AND ANY ARRAY AS ASC ASSERT_ROWS_MODIFIED AT BETWEEN BY CASE CAST COLLATE CONTAINS CREATE CROSS CUBE CURRENT
  DEFAULT DEFINE DESC DISTINCT ELSE END ENUM ESCAPE EXCEPT EXCLUDE EXISTS EXTRACT FALSE FETCH FOLLOWING FOR FROM FULL
  GROUP GROUPING GROUPS HASH HAVING IF IGNORE IN INNER INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT LOOKUP
  MERGE NATURAL NEW NO NOT NULL NULLS OF ON OR ORDER OUTER OVER PARTITION PRECEDING PROTO QUALIFY RANGE RECURSIVE
  RESPECT RIGHT ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO TREAT TRUE UNBOUNDED UNION UNNEST USING WHEN
  WHERE WINDOW WITH WITHIN`,
);

/** A dotted name. `next` is the index of the token after it. */
export interface Path {
  name: string;
  first: number;
  next: number;
}

export function isName(token: Token | undefined): token is Token {
  return token !== undefined && (token.kind === 'quoted' || (token.kind === 'word' && !RESERVED.has(token.key)));
}

export function unquoted(token: Token): string {
  return token.kind === 'quoted' ? token.text.slice(1, -1) : token.text;
}

function isPart(token: Token | undefined): token is Token {
  return token?.kind === 'word' || token?.kind === 'quoted' || token?.kind === 'number';
}

/** Reads a name where a table may stand, so `my-project.d.t`, `d.t_*` and `d.t$2027` are each one. */
export function readPath(tokens: Token[], first: number): Path | undefined {
  const head = tokens[first];
  // A project may start with a keyword, as `new-shop` does.
  const dashed = head?.kind === 'word' && tokens[first + 1]?.key === '-' && touches(tokens, first + 1);
  if (!dashed && !isName(head)) return undefined;
  let name = unquoted(head);
  let next = first + 1;
  for (let joint = tokens[next]; joint?.kind === 'symbol'; joint = tokens[next]) {
    if (joint.key === '*' && touches(tokens, next)) return { name: `${name}*`, first, next: next + 1 };
    const part = tokens[next + 1];
    const joins =
      joint.key === '.' || ('-:$'.includes(joint.key) && touches(tokens, next) && touches(tokens, next + 1));
    if (!joins || !isPart(part)) break;
    name += joint.key + unquoted(part);
    next += 2;
  }
  return { name, first, next };
}

function touches(tokens: Token[], at: number): boolean {
  return tokens[at]?.start === tokens[at - 1]!.end;
}

/** Reads the dotted name that ends at `last`, as of a function before its bracket. */
export function readPathBack(tokens: Token[], last: number): Path | undefined {
  let first = last;
  while (tokens[first - 1]?.key === '.' && isName(tokens[first - 2])) first -= 2;
  if (tokens[first - 1]?.key === '.' || !isName(tokens[last])) return undefined;
  const parts = tokens.slice(first, last + 1).map(unquoted);
  return { name: parts.join(''), first, next: last + 1 };
}

interface NameParts {
  project: string | undefined;
  dataset: string | undefined;
  /** The table or routine, or `INFORMATION_SCHEMA.` and its view. Empty for a dataset's own name. */
  rest: string;
}

export function splitName(name: string, of: 'object' | 'dataset' = 'object'): NameParts {
  // In `example.com:project.d.t` the colon is part of the project. In `project:d.t` it ends it.
  const domain = /^[^.:]+\.[^:]*:/.exec(name)?.[0] ?? '';
  const parts = name.slice(domain.length).split(/[.:]/);
  const schemaAt = parts.indexOf('INFORMATION_SCHEMA');
  const restAt = of === 'dataset' ? parts.length : schemaAt === -1 ? Math.min(parts.length - 1, 2) : schemaAt;
  const project = restAt > 1 ? domain + parts[0] : undefined;
  return { project, dataset: parts[restAt > 1 ? 1 : restAt - 1], rest: parts.slice(restAt).join('.') };
}

export function joinName({ project, dataset, rest }: NameParts): string {
  return [project, dataset, rest].filter(Boolean).join('.');
}
