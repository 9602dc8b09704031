import type * as ast from '../syntax/ast.ts';
import { isGroupable, typeName, UNKNOWN, type Type } from '../types.ts';
import { isUntyped, listTypes, oddOne, supertype } from './coercion.ts';
import {
  hasRest,
  newColumn,
  newRest,
  reference,
  report,
  unknownValue,
  type Context,
  type Relation,
} from './context.ts';
import { fitRelation, selectedAt, spread } from './fitting.ts';
import { untypedNull } from './literals.ts';
import { AMBIGUOUS, columnNames, findEntry, restsOf, valueInRests, valueOf } from './names.ts';
import { computedAs, project } from './scans.ts';
import type { Column, Computed, Expr, SetScan } from './tree.ts';

type ByName = NonNullable<ast.SetOperation['byName']>;

function namesOfInput({ scan }: Relation, byName: ByName, context: Context): Map<string, string> {
  const names = new Map<string, string>();
  for (const { name, isRest } of scan.columns) {
    const isListed =
      !byName.columns ||
      byName.mode === 'STRICT' ||
      byName.columns.some((c) => c.name.toLowerCase() === name?.toLowerCase());
    if (isRest || !isListed) continue;
    if (name === undefined) report(context, scan.span, 'BY NAME and CORRESPONDING need every column to have a name');
    else if (names.has(name.toLowerCase()))
      report(context, scan.span, `BY NAME and CORRESPONDING cannot match the repeated column ${name}`);
    else names.set(name.toLowerCase(), name);
  }
  return names;
}

/** The columns of the result of a set operation by name. */
function matchedNames(operation: ast.SetOperation, inputs: Relation[], context: Context): string[] {
  const byName = operation.byName!;
  const { mode } = byName;
  const lists = inputs.map((input) => namesOfInput(input, byName, context));
  const all = new Map<string, string>();
  for (const list of lists) for (const [key, name] of list) if (!all.has(key)) all.set(key, name);
  const has = (i: number, key: string): boolean => lists[i]!.has(key) || hasRest(inputs[i]!.scan.columns);
  const isAllowed = (key: string): boolean => {
    if (mode === 'FULL') return inputs.some((_, i) => has(i, key));
    return mode === 'LEFT' ? has(0, key) : inputs.every((_, i) => has(i, key));
  };
  const listed = byName.columns?.map(({ name }) => name);
  const names = listed ?? [...all].filter(([key]) => mode === 'STRICT' || isAllowed(key)).map(([, name]) => name);
  const keys = new Set(names.map((name) => name.toLowerCase()));
  const missing =
    [...keys].find((key) => !isAllowed(key)) ??
    (mode === 'STRICT' ? [...all.keys()].find((key) => !keys.has(key)) : undefined);
  const isEmpty = names.length === 0 && !inputs.some(({ scan }) => hasRest(scan.columns));
  if (missing !== undefined || isEmpty) {
    report(
      context,
      operation,
      `The queries of a set operation by name do not all have ${missing ? (all.get(missing) ?? missing) : 'a common column'}`,
    );
  }
  return names;
}

function arrangeByName(operation: ast.SetOperation, given: Relation[], context: Context): Relation[] {
  const inputs = given.map(spread);
  const names = matchedNames(operation, inputs, context);
  const isOpen = names.length === 0 || (!operation.byName!.columns && inputs.some(({ scan }) => hasRest(scan.columns)));
  return inputs.map((input) => {
    const { scan } = input;
    const own = columnNames(scan.columns);
    const rests = restsOf(own);
    const selected: (Expr | undefined)[] = [];
    const computed = names.map((name, i): Computed => {
      const entry = findEntry(own, name.toLowerCase());
      if (entry === AMBIGUOUS) return computedAs(name, unknownValue(scan.span));
      if (!entry && rests.length > 0) return computedAs(name, valueInRests(rests, name, scan.span));
      selected[i] = entry ? input.selected?.[scan.columns.indexOf(entry.column)] : untypedNull(scan.span);
      return computedAs(name, entry ? valueOf(entry, scan.span) : selected[i]!);
    });
    if (isOpen)
      computed.push({
        column: newRest(),
        value: unknownValue(
          scan.span,
          rests.map((rest) => valueOf(rest, scan.span)),
        ),
      });
    return { scan: project(scan, computed, scan.span), isValueTable: false, selected };
  });
}

/** Whether the columns of both can be paired by position. */
function linesUp(a: Column[], b: Column[]): boolean {
  return a.length === b.length && a.every((column, i) => column.isRest === b[i]!.isRest);
}

/** Gives an input the shape of `model`, though which of its columns goes where is not known. */
export function blurred({ scan }: Relation, model: readonly Pick<Column, 'name' | 'isRest'>[]): Relation {
  const { span } = scan;
  const all = computedAs(
    undefined,
    unknownValue(
      span,
      scan.columns.map((column) => reference(column, span)),
    ),
  );
  const computed = model.map(({ name, isRest }) => ({
    column: isRest ? newRest() : newColumn(name, UNKNOWN),
    value: unknownValue(span, [reference(all.column, span)]),
  }));
  return { scan: project(project(scan, [all], span), computed, span), isValueTable: false };
}

export function arrangeByPosition(inputs: Relation[], what: string, context: Context): Relation[] {
  const first = inputs[0]!.scan.columns;
  const known = inputs.find(({ scan }) => !hasRest(scan.columns))?.scan.columns;
  return inputs.map((input, i) => {
    const { columns, span } = input.scan;
    if (known && !hasRest(columns) && columns.length !== known.length) {
      report(context, span, `${what} have mismatched column counts: ${known.length} and ${columns.length}`);
    }
    return i === 0 || linesUp(first, columns) ? input : blurred(input, first);
  });
}

function columnType(values: Expr[], name: string, operator: string, context: Context): Type {
  const type = supertype(values);
  if (!type) {
    const types = listTypes(values.filter((value) => !isUntyped(value)));
    report(context, oddOne(values).span, `Column ${name} in ${operator} has incompatible types: ${types}`);
  } else if (operator !== 'UNION ALL' && !isGroupable(type)) {
    report(
      context,
      values[0]!.span,
      `Column ${name} in ${operator} has type ${typeName(type)}, which cannot be compared`,
    );
  }
  return type ?? UNKNOWN;
}

export function resolveSetOperation(operation: ast.SetOperation, given: Relation[], context: Context): Relation {
  const { operator } = operation;
  const inputs = operation.byName
    ? arrangeByName(operation, given, context)
    : arrangeByPosition(given, `Queries in ${operator}`, context);
  const first = inputs[0]!;
  const selected: (Expr | undefined)[] = [];
  // After columns that are not known, a position may pair different columns of two lists that look alike.
  const restAt = operation.byName ? -1 : first.scan.columns.findIndex((column) => column.isRest);
  const columns = first.scan.columns.map(({ name, isRest }, i) => {
    if (isRest) return newRest();
    const values = inputs.map((input) => selectedAt(input, i));
    if (restAt >= 0 && i > restAt) return newColumn(name, supertype(values) ?? UNKNOWN);
    if (values.every((value) => value.kind === 'literal' && isUntyped(value))) selected[i] = values[0];
    return newColumn(name, columnType(values, name ? `${i + 1} (${name})` : `${i + 1}`, operator, context));
  });
  const types = columns.map(({ type }) => type);
  const scans = inputs.map((input) => fitRelation(input, types, (i) => `Column ${i + 1} in ${operator}`, context));
  const scan: SetScan = { kind: 'set', span: operation, columns, operator, inputs: scans };
  return { scan, isValueTable: first.isValueTable, selected };
}
