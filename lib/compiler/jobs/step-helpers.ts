// Splits a step's code, and the files of the user's that it imports, into their top-level declarations.
import { posix } from 'node:path';
import { COMMENT_OR_STRING } from './step-sql.ts';

export interface Code {
  text: string;
  /** `text` without its comments and strings, at the same offsets. */
  code: string;
}

export interface Declaration extends Code {
  name: string;
}

export interface Import {
  path: string;
  text: string;
  /** What an export is called in the importing file. Undefined if it is not imported. */
  nameOf(exported: string): string | undefined;
}

export type ReadFile = (path: string) => string | undefined;

export const blank = (text: string): string => text.replace(/[^\n]/g, ' ');

/** Blanks out comments and strings, except what templates interpolate. Offsets do not change. */
export const codeOf = (text: string): string =>
  text.replace(COMMENT_OR_STRING, (found) =>
    found.startsWith('`')
      ? found.replace(/\$\{([^{}]*)\}|[^\n]/g, (_, code?: string) => (code === undefined ? ' ' : `  ${code};`))
      : blank(found),
  );

const DECLARATION =
  /^(?:export\s+(default)\b|(?:export\s+)?(?:async\s+)?(?:function|const|let|var|class|type|interface)\s+([\w$]+))/gm;

/** A declaration is taken to start at the left margin outside any braces, and to last until the next. */
export function declarationsIn({ text, code }: Code): Declaration[] {
  let [depth, counted] = [0, 0];
  const starts = [...code.matchAll(DECLARATION)].filter(({ index }) => {
    for (; counted < index; counted++) depth += Number(code[counted] === '{') - Number(code[counted] === '}');
    return depth <= 0;
  });
  return starts.map(({ 0: opening, 1: isDefault, 2: name, index }, i) => {
    const [start, end] = [index + opening.length, starts[i + 1]?.index];
    return { name: (isDefault ?? name)!, text: text.slice(start, end), code: code.slice(start, end) };
  });
}

const IMPORT = /^\s*(?:import|export)\s+(?!type\b)([\w$\s,{}*]+?)\s*from\s*['"](\.{1,2}\/[^'"]*)['"]/gm;

export const withoutImports = (text: string): string => text.replace(IMPORT, blank);

function localName(clause: string, exported: string): string | undefined {
  const namespace = /\*\s*as\s+([\w$]+)/.exec(clause)?.[1];
  if (namespace) return `${namespace}.${exported}`;
  if (clause === '*') return exported;
  if (exported === 'default') return /^[\w$]+/.exec(clause)?.[0];
  const names = /\{([^}]*)\}/.exec(clause)?.[1]!.split(',') ?? [];
  const pairs = names.map((one) => one.trim().split(/\s+as\s+/));
  return pairs.find(([name]) => name === exported)?.at(-1);
}

/** The files that `text` imports by a relative path. `path` is its own. */
export function importsOf(text: string, path: string, read: ReadFile): Import[] {
  return [...text.matchAll(IMPORT)].flatMap(([, clause, specifier]) => {
    const named = posix.join(posix.dirname(path), specifier!);
    const candidates = /\.[cm]?[jt]s$/.test(named)
      ? [named, named.replace(/js$/, 'ts')]
      : ['.ts', '.js', '/index.ts', '/index.js'].map((ending) => named + ending);
    for (const candidate of candidates) {
      const found = read(candidate);
      if (found !== undefined) return { path: candidate, text: found, nameOf: (name) => localName(clause!, name) };
    }
    return [];
  });
}
