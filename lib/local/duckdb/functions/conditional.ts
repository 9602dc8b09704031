import { equalSql } from '../emit/compare.ts';
import { NULL, share } from '../emit/fragment.ts';
import { custom, native, type FunctionTable } from './definition.ts';

export const CONDITIONAL: FunctionTable = {
  IF: [native('BOOL, T, T -> T', 'CASE WHEN $1 THEN $2 ELSE $3 END')],
  IFNULL: [native('T, T -> T', 'coalesce($1, $2)')],
  COALESCE: [native('T... -> T', 'coalesce($*)')],
  NULLIF: [
    custom('T, T -> T', ({ args }) =>
      share(args, (a, b) => `CASE WHEN ${equalSql(a!, b!)} THEN NULL ELSE ${a!.sql} END`),
    ),
  ],
  // Like NULL, it takes whatever type its place needs.
  ERROR: [
    custom('STRING -> INT64', ({ args: [message], safe }) =>
      safe ? NULL : { sql: `error(coalesce(${message!.sql}, 'ERROR(NULL)'))::BIGINT`, type: NULL.type, untyped: true },
    ),
  ],
};
