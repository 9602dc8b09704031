import { Refusal, SqlError } from '../../sql/error.ts';

/** DuckDB's wording for the errors that scripts catch and people search for, and BigQuery's. */
const MESSAGES: [RegExp, string][] = [
  [/^Division by zero.*/is, 'division by zero'],
  [/^More than one row returned by a subquery.*/s, 'Scalar subquery produced more than one element'],
  [/^Overflow (?:in|on) (\w+) of INT64 (.*)!/s, 'int64 overflow in $1 $2'],
  [/^Type INT128 with value .* destination type INT64.*/s, 'int64 overflow'],
  [/^Type DOUBLE with value (\S+) .* destination type INT64.*/s, 'int64 out of range: $1'],
  [/^Overflow in (\w+ of DECIMAL|HUGEINT).*/s, 'numeric overflow'],
];

/** A fault in the data becomes BigQuery's error, and SQL that DuckDB cannot plan becomes a refusal. */
export function translateError(error: unknown): unknown {
  const [, kind, text = ''] = /^([A-Za-z ]+) Error: (.*?)(\n\nLINE \d+:.*)?$/s.exec((error as Error).message) ?? [];
  const refused = /^(.*) is not supported by the local warehouse$/s.exec(text)?.[1];
  if (refused) return new Refusal(refused);
  if (/^(Invalid Input|Conversion|Out of Range|Divide by Zero)$/.test(kind ?? '')) {
    return new SqlError(MESSAGES.reduce((message, [from, to]) => message.replace(from, to), text));
  }
  const isUntranslatable = /^(Binder|Parser|Not implemented|Catalog|Mismatch Type|Invalid type|INTERNAL)$/.test(
    kind ?? '',
  );
  return isUntranslatable ? new Refusal(`This statement, of which DuckDB says "${text.split('\n')[0]}",`) : error;
}
