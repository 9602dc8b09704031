import { isName, type Path, readPath, readPathBack, unquoted } from '../paths.ts';
import { afterType, closerOf, type Token, wordSet } from './tokens.ts';

export interface Source extends Path {
  kind: 'table' | 'routine' | 'model';
}

export interface Surroundings {
  /** Of the target of a DML statement. */
  alias?: string;
  /** Where a MERGE's source stands. */
  sourceAt?: number;
  /** A routine's, in lower case. */
  parameters?: string[];
}

/** One level of brackets. Names are in lower case. */
interface Frame {
  /** In a FROM clause, where a comma starts another source. */
  inFrom: boolean;
  /** In a WITH clause, where a comma starts another CTE. */
  inWith: false | 'plain' | 'recursive';
  /** The arguments of EXTRACT, whose FROM names no table. */
  extract: boolean;
  /** The brackets stand where a source does, so an alias may follow them. */
  source: boolean;
  /** The brackets hold a join, whose aliases are seen outside them. */
  join: boolean;
  /** The CTE whose body these brackets hold. */
  defines: string | undefined;
  ctes: string[];
  aliases: string[];
  /** Sources in inner brackets, which may yet turn out to be one of this level's aliases or recursive CTEs. */
  inner: Source[];
  own: Source[];
}

const ENDS_FROM = wordSet('WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT SELECT SET UNION INTERSECT EXCEPT |>');
/** The keys that a step may act on. */
const STEPS = new Set([...ENDS_FROM, ...wordSet('( [ ) ] < , JOIN FROM WITH TABLE MODEL AS WHEN')]);
const NOT_ALIASES = wordSet('PIVOT UNPIVOT MATCH_RECOGNIZE');
const BUILT_IN_PREFIX = /^(?:safe\.)?(?:safe|net|ml|ai|keys|aead|hll_count|kll_quantiles|obj|bq)\.[^.]+$/i;

function newFrame(): Frame {
  return {
    inFrom: false,
    inWith: false,
    extract: false,
    source: false,
    join: false,
    defines: undefined,
    ctes: [],
    aliases: [],
    inner: [],
    own: [],
  };
}

/** The first name as the parser sees it: all of `` `p.d.t` ``, and `t` of `t.items`. */
function headOf(tokens: Token[], path: Path): string {
  return (tokens[path.first + 1]?.key === '-' ? path.name : unquoted(tokens[path.first]!)).toLowerCase();
}

export function aliasAt(tokens: Token[], at: number): string | undefined {
  const token = tokens[tokens[at]?.key === 'AS' ? at + 1 : at];
  return isName(token) && !NOT_ALIASES.has(token.key) ? unquoted(token).toLowerCase() : undefined;
}

export function implicitAlias(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1).toLowerCase();
}

/** Walks a statement once, with a stack of its own, however deep the brackets go. */
class SourceFinder {
  private readonly tokens: Token[];
  private readonly outer: Frame[] = [];
  private frame = newFrame();
  private readonly called: Source[] = [];
  /** The index of the token that must start a source. */
  private sourceAt: number;
  private readonly parameters: string[];
  private pendingCte: string | undefined;

  constructor(tokens: Token[], { alias, sourceAt = -1, parameters = [] }: Surroundings) {
    this.tokens = tokens;
    this.sourceAt = sourceAt;
    if (alias !== undefined) this.frame.aliases.push(alias);
    this.parameters = parameters;
  }

  run(from: number, to: number): Source[] {
    for (let at = from; at < to;) at = at === this.sourceAt ? this.source(at) : this.step(at);
    while (this.outer.length > 0) this.close(to);
    this.endSelect();
    return [...this.frame.own, ...this.called];
  }

  private step(at: number): number {
    const { tokens, frame } = this;
    const { key } = tokens[at]!;
    if (!STEPS.has(key)) return at + 1;
    const before = tokens[at - 1]?.key;
    if (key === '(' || key === '[') {
      if (key === '(') this.call(at - 1);
      this.open().extract = before === 'EXTRACT';
    } else if (key === ')' || key === ']') this.close(at);
    else if (key === '<' && frame.inFrom && (before === 'STRUCT' || before === 'ARRAY')) return afterType(tokens, at);
    else if (key === ',') {
      if (frame.inWith) this.cte(at + 1);
      else if (frame.inFrom) this.sourceAt = at + 1;
    } else if (key === 'JOIN' || (key === 'FROM' && !frame.extract && before !== 'DISTINCT')) {
      frame.inWith = false;
      frame.inFrom = true;
      this.sourceAt = at + 1;
    } else if (key === 'WITH') this.with(at);
    else if (key === 'TABLE' || key === 'MODEL') return this.argument(at);
    else if (key === 'AS' && before === '|>') frame.aliases.push(aliasAt(tokens, at) ?? '');
    else if (ENDS_FROM.has(key) || (key === 'WHEN' && this.outer.length === 0 && this.isMergeClause(at))) {
      frame.inFrom = frame.inWith = false;
      if (key === 'UNION' || key === 'INTERSECT' || (key === 'EXCEPT' && tokens[at + 1]?.key === 'DISTINCT'))
        this.endSelect();
    }
    return at + 1;
  }

  private isMergeClause(at: number): boolean {
    return this.tokens[at + 1]?.key === 'MATCHED' || this.tokens[at + 2]?.key === 'MATCHED';
  }

  private open(): Frame {
    this.outer.push(this.frame);
    this.frame = newFrame();
    this.frame.defines = this.pendingCte;
    this.pendingCte = undefined;
    return this.frame;
  }

  private close(at: number): void {
    const closed = this.frame;
    const parent = this.outer.pop();
    if (!parent) return;
    if (closed.join) parent.aliases.push(...closed.aliases);
    this.endSelect();
    this.frame = parent;
    // A subquery in FROM or WITH does not see the aliases beside it. One in an expression does, even later ones.
    const apart = closed.join || closed.defines !== undefined || closed.source;
    for (const source of closed.own) (apart ? parent.own : parent.inner).push(source);
    if (closed.defines !== undefined) parent.ctes.push(closed.defines);
    if (parent.inWith === 'recursive')
      parent.own = parent.own.filter(({ name }) => name.toLowerCase() !== closed.defines);
    const alias = closed.source || parent.inFrom ? aliasAt(this.tokens, at + 1) : undefined;
    if (alias !== undefined) parent.aliases.push(alias);
  }

  /** All of a SELECT's aliases are known only at its end. */
  private endSelect(): void {
    const { frame } = this;
    for (const source of frame.inner) if (!this.isCorrelated(source, frame)) frame.own.push(source);
    frame.inner = [];
    frame.aliases = [];
  }

  private isCorrelated(path: Path, frame: Frame): boolean {
    return path.next - path.first > 1 && frame.aliases.includes(headOf(this.tokens, path));
  }

  private with(at: number): void {
    const recursive = this.tokens[at + 1]?.key === 'RECURSIVE';
    if (this.cte(at + (recursive ? 2 : 1))) this.frame.inWith = recursive ? 'recursive' : 'plain';
  }

  private cte(at: number): boolean {
    const name = this.tokens[at];
    if (!isName(name) || this.tokens[at + 1]?.key !== 'AS' || this.tokens[at + 2]?.key !== '(') return false;
    this.pendingCte = unquoted(name).toLowerCase();
    return true;
  }

  private source(at: number): number {
    const { tokens, frame } = this;
    this.sourceAt = -1;
    if (tokens[at]!.key === '(') {
      const inner = this.open();
      inner.source = true;
      inner.join = inner.inFrom = !['SELECT', 'WITH', 'FROM'].includes(tokens[at + 1]?.key ?? '');
      if (inner.join) this.sourceAt = at + 1;
      return at + 1;
    }
    const path = readPath(tokens, at);
    if (!path) return at;
    if (tokens[path.next]?.key === '(') {
      this.routine(path);
      this.open().source = true;
      return path.next + 1;
    }
    if (!this.isCorrelated(path, frame)) this.table(path);
    // As in `t.a[OFFSET(0)].b AS x`.
    let end = path.next;
    while (tokens[end]?.key === '[' || tokens[end]?.key === '.')
      end = tokens[end]!.key === '.' ? end + 2 : closerOf(tokens, end) + 1;
    frame.aliases.push(aliasAt(tokens, end) ?? implicitAlias(path.name));
    return path.next;
  }

  private table(path: Path): void {
    const name = path.name.toLowerCase();
    if (this.parameters.includes(name)) return;
    if (this.frame.ctes.includes(name) || this.outer.some(({ ctes }) => ctes.includes(name))) return;
    this.frame.own.push({ kind: 'table', name: path.name, first: path.first, next: path.next });
  }

  /** `TABLE d.t` or `MODEL d.m`, given to a table function. A column may be called `table` or `model` too. */
  private argument(at: number): number {
    const { tokens, frame } = this;
    const path = ['(', ',', '>'].includes(tokens[at - 1]?.key ?? '') && readPath(tokens, at + 1);
    if (!path || !((frame.source && !frame.inFrom && this.isArgumentList(at)) || path.name.includes('.')))
      return at + 1;
    if (tokens[at]!.key === 'TABLE') this.table(path);
    else this.called.push({ ...path, kind: 'model' });
    return path.next;
  }

  private isArgumentList(at: number): boolean {
    for (let depth = 0; --at > 0;) {
      const { key } = this.tokens[at]!;
      if (key === ')') depth++;
      else if (key === '(' && depth-- === 0) return isName(this.tokens[at - 1]);
    }
    return false;
  }

  private call(last: number): void {
    if (this.tokens[last]?.key !== '') return;
    const path = readPathBack(this.tokens, last);
    if (!path) return;
    const safe = this.tokens[path.first]!.key === 'SAFE' && path.next - path.first > 1;
    this.routine(safe ? { ...path, name: path.name.slice(5), first: path.first + 2 } : path);
  }

  private routine(path: Path): void {
    if (path.name.includes('.') && !BUILT_IN_PREFIX.test(path.name)) this.called.push({ ...path, kind: 'routine' });
  }
}

/** The tables, routines and models that tokens [from, to) use, without CTEs and the arrays of other sources. */
export function findSources(tokens: Token[], from: number, to: number, surroundings: Surroundings): Source[] {
  return new SourceFinder(tokens, surroundings).run(from, to);
}
