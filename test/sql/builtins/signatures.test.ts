import { expect, test } from 'vitest';
import { builtIn, builtInNames } from '../../../lib/sql/builtins/index.ts';
import { INFORMATION_SCHEMA } from '../../../lib/sql/builtins/information-schema.ts';
import { fieldsFrom, typeFrom } from '../../../lib/sql/builtins/signature.ts';
import { SYSTEM_VARIABLES } from '../../../lib/sql/builtins/system-variables.ts';
import { TABLE_FUNCTIONS } from '../../../lib/sql/builtins/table-functions.ts';
import { parseTypeName } from '../../../lib/sql/syntax/parse.ts';
import { typeName, type Type } from '../../../lib/sql/types.ts';

const NAMES = builtInNames('operator', 'scalar', 'aggregate', 'window', 'match');

/** The signatures are read only when a function is called, so a slip in one would otherwise wait for its first user. */
const misspelt = (types: Type[]) =>
  types.map(typeName).filter((name) => parseTypeName(name.replaceAll('UNKNOWN', 'DATE')).error);

test('every type in a signature is one of GoogleSQL', () => {
  const signatures = NAMES.flatMap((name) => builtIn(name)!.signatures);
  expect(
    misspelt(signatures.flatMap(({ parameters, returns }) => [returns, ...parameters.map(({ type }) => type)])),
  ).toEqual([]);
});

test('so is that of every system variable, and of every column of a built-in table', () => {
  const lists = [...INFORMATION_SCHEMA.values(), ...[...TABLE_FUNCTIONS.values()].map(({ adds }) => adds ?? '')];
  expect(
    misspelt([...lists.flatMap(fieldsFrom).map(({ type }) => type), ...[...SYSTEM_VARIABLES.values()].map(typeFrom)]),
  ).toEqual([]);
});

test('all the signatures of a function take a bare word in the same place', () => {
  const isOdd = (name: string) => {
    const { signatures, wordAt } = builtIn(name)!;
    return signatures.some(
      ({ parameters }) => parameters.findIndex(({ words, isStep }) => words && !isStep) !== wordAt,
    );
  };
  expect(NAMES.filter(isOdd)).toEqual([]);
});
