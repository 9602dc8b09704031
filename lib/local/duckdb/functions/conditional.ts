import { equalSql } from '../fragments/compare.ts';
import { raiseSql } from '../fragments/errors.ts';
import { constant, share } from '../fragments/fragment.ts';
import { storageOf } from '../storage.ts';
import { custom, native, type FunctionTable } from './definition.ts';

export const CONDITIONAL: FunctionTable = {
  IF: native('CASE WHEN $1 THEN $2 ELSE $3 END'),
  IFNULL: native('coalesce($1, $2)'),
  COALESCE: native('coalesce($*)'),
  NULLIF: custom(({ args }) => share(args, (a, b) => `CASE WHEN ${equalSql(a!, b!)} THEN NULL ELSE ${a!.sql} END`)),
  ERROR: custom(({ args: [message], returns, safe }) =>
    safe ? constant(null, returns) : `${raiseSql(`coalesce(${message!.sql}, 'ERROR(NULL)')`)}::${storageOf(returns)}`,
  ),
};
