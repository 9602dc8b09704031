import type * as api from '@duckdb/node-api';
import type { ScalarKind, Type } from '../../sql/types.ts';
import type { Datum } from '../../sql/values/datum.ts';
import type { Interval } from '../../sql/values/interval.ts';
import { computationNumbered, dispatchers, VOLATILE_DISPATCHER } from '../duckdb/fragments/computed.ts';
import { eachRowWatched } from '../duckdb/javascript/sandbox.ts';
import { duckdb } from './duckdb.ts';
import { messageForDuckDB } from './errors.ts';

const TYPES: Record<ScalarKind, api.DuckDBType> = {
  INT64: duckdb.BIGINT,
  NUMERIC: duckdb.DECIMAL(38, 9),
  BIGNUMERIC: duckdb.BIGNUM,
  FLOAT64: duckdb.DOUBLE,
  BOOL: duckdb.BOOLEAN,
  STRING: duckdb.VARCHAR,
  BYTES: duckdb.BLOB,
  DATE: duckdb.DATE,
  TIME: duckdb.TIME,
  DATETIME: duckdb.TIMESTAMP,
  TIMESTAMP: duckdb.TIMESTAMP,
  INTERVAL: duckdb.INTERVAL,
  JSON: duckdb.VARCHAR,
};

export function datumOf(value: api.DuckDBValue, type: Type): Datum {
  if (value === null || typeof value !== 'object') return value;
  switch (type.kind) {
    case 'ARRAY':
      return (value as api.DuckDBListValue).items.map((item) => datumOf(item, type.element));
    case 'STRUCT':
      return type.fields.map((field, i) => datumOf((value as api.DuckDBStructValue).entries[`f${i}`]!, field.type));
    case 'RANGE':
      return Object.values((value as api.DuckDBStructValue).entries).map((bound) =>
        (bound as api.DuckDBDateValue).isFinite ? datumOf(bound, type.element) : null,
      );
    case 'NUMERIC':
      return (value as api.DuckDBDecimalValue).value;
    case 'BYTES':
      return (value as api.DuckDBBlobValue).bytes;
    case 'DATE':
      return (value as api.DuckDBDateValue).days;
    case 'INTERVAL':
      return value as Interval;
    default:
      return (value as api.DuckDBTimestampValue).micros;
  }
}

function duckValueOf(value: Datum, type: Type): api.DuckDBValue {
  if (value === null) return null;
  switch (type.kind) {
    case 'ARRAY':
      return duckdb.listValue((value as Datum[]).map((item) => duckValueOf(item, type.element)));
    case 'NUMERIC':
      return duckdb.decimalValue(value as bigint, 38, 9);
    case 'BYTES':
      return duckdb.blobValue(value as Uint8Array);
    case 'DATE':
      return duckdb.dateValue(value as number);
    case 'TIME':
      return duckdb.timeValue(value as bigint);
    case 'DATETIME':
    case 'TIMESTAMP':
      return duckdb.timestampValue(value as bigint);
    case 'INTERVAL':
      return duckdb.intervalValue((value as Interval).months, (value as Interval).days, (value as Interval).micros);
    default:
      return value as api.DuckDBValue;
  }
}

const dispatch: api.DuckDBScalarMainFunction = (info, input, output) => {
  try {
    const computation = computationNumbered(input.getColumnVector(0).getItem(0) as number);
    const columns = computation.types.map((type, i) => ({ type, vector: input.getColumnVector(i + 2) }));
    const computeRow = (row: number): void => {
      const values = columns.map(({ type, vector }) => datumOf(vector.getItem(row), type));
      output.setItem(row, duckValueOf(computation.dispatch(values), computation.returns));
    };
    const { rowCount } = input;
    if (computation.isUserCode) eachRowWatched(rowCount, computeRow);
    else for (let row = 0; row < rowCount; row++) computeRow(row);
    output.flush();
  } catch (error) {
    info.setError(messageForDuckDB(error, input.getColumnVector(1).getItem(0) as number));
  }
};

export function registerDispatchers(connection: api.DuckDBConnection): void {
  for (const [name, type] of dispatchers()) {
    const returnType =
      type.kind === 'ARRAY' ? duckdb.LIST(TYPES[type.element.kind as ScalarKind]) : TYPES[type.kind as ScalarKind];
    const signature = {
      name,
      returnType,
      parameterTypes: [duckdb.INTEGER, duckdb.INTEGER],
      varArgsType: duckdb.ANY,
      volatile: name === VOLATILE_DISPATCHER,
    };
    connection.registerScalarFunction(
      duckdb.DuckDBScalarFunction.create({ ...signature, specialHandling: true, mainFunction: dispatch }),
    );
  }
}
