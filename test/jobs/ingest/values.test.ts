import { expect, it } from 'vitest';
import { valueReader } from '../../../lib/jobs/ingest/values/read.ts';
import { rowsOf } from './read-file.ts';

const read = (type, text, style = {}) => valueReader(type, { decimal: '.', ...style }, 'America/New_York')(text);

it.each<[string, string, string | null, object?]>([
  ['INT64', '-9223372036854775808', '-9223372036854775808'],
  ['INT64', '+1,234,567', '1234567'],
  ['INT64', '12,34,567', '1234567'],
  ['INT64', '1\u00a0234', '1234'],
  ['INT64', '１２３', '123'],
  ['INT64', '12.0', '12'],
  ['INT64', '1.234', '1234', { decimal: ',' }],
  ['INT64', '  ', null],
  ['FLOAT64', '1,234.5', '1234.5'],
  ['FLOAT64', '−.5E-1', '-0.05'],
  ['FLOAT64', '1.234,5', '1234.5', { decimal: ',' }],
  ['FLOAT64', '-Infinity', '-inf'],
  ['NUMERIC', '99999999999999999999999999999.999999999', '99999999999999999999999999999.999999999'],
  ['NUMERIC', '1.5e-8', '0.000000015'],
  ['NUMERIC', '-1.20E+3', '-1200'],
  ['NUMERIC', '(1,234.50)', '-1234.5'],
  ['INT64', '12-', '-12'],
  ['BOOL', 'TRUE', 'true'],
  ['BOOL', 'n', 'false'],
  ['DATE', '2027/1/2', '2027-01-02'],
  ['DATE', '20270102', '2027-01-02'],
  ['DATE', '2027年1月2日', '2027-01-02'],
  ['DATE', 'Saturday, January 2nd, 2027', '2027-01-02'],
  ['DATE', '02-Jan-2027', '2027-01-02'],
  ['DATE', '2028-02-29 00:00:00', '2028-02-29'],
  ['DATE', '31.01.2027', '2027-01-31'],
  ['DATE', '1/2/27', '2027-01-02', { dateOrder: 'mdy' }],
  ['DATE', '1/2/2027', '2027-02-01', { dateOrder: 'dmy' }],
  ['TIME', '12:05 AM', '00:05:00'],
  ['DATETIME', '2027/1/2 3:04:05.500 pm', '2027-01-02T15:04:05.5'],
  ['TIMESTAMP', '2027-01-02 3:04', '2027-01-02T08:04:00Z'],
  ['TIMESTAMP', '2027-01-02T03:04:05.123456789+0900', '2027-01-01T18:04:05.123456Z'],
  ['TIMESTAMP', 'Sat, 02 Jan 2027 03:04:05 GMT', '2027-01-02T03:04:05Z'],
  ['TIMESTAMP', '2027-03-14 02:30:00', '2027-03-14T07:30:00Z'],
  ['TIMESTAMP', '2027-11-07 01:30:00', '2027-11-07T05:30:00Z'],
])('reads the %s %j', (type, text, expected, style) => {
  expect(read(type, text, style)).toBe(expected);
});

it.each<[string, string, RegExp]>([
  ['INT64', '9223372036854775808', /does not fit/],
  ['INT64', '1.23457E+11', /digits may have been lost/],
  ['INT64', '1.000', /set decimal: ","/],
  ['INT64', '1.5', /for fractions/],
  ['INT64', '0,123', /not an INT64/],
  ['INT64', '10²', /not an INT64/],
  ['INT64', '0x10', /not an INT64/],
  ['FLOAT64', '1,5', /set decimal: ","/],
  ['FLOAT64', '12%', /not a FLOAT64/],
  ['FLOAT64', '1e999', /does not fit/],
  ['NUMERIC', '0.0000000001', /more digits than a NUMERIC keeps/],
  ['BOOL', '2', /not a BOOL/],
  ['DATE', '01/02/2027', /set date_order: dmy or mdy/],
  ['DATE', '27-01-02', /set date_order: ymd, dmy or mdy/],
  ['DATE', '2027-02-29', /not a DATE/],
  ['DATE', '2027-01-02 10:00', /time of day/],
  ['DATE', '46389', /not a DATE/],
  ['DATETIME', '2027-01-02T03:04:05Z', /names a time zone/],
  ['TIMESTAMP', '2027-01-02 03:04:05 CST', /not a TIMESTAMP/],
  ['JSON', '{a}', /not JSON/],
])('refuses the %s %j', (type, text, message) => {
  expect(() => read(type, text)).toThrow(message);
});

it('lets a value that can be read only one way settle the rest of its file', async () => {
  const columns = { day: 'DATE', price: 'NUMERIC' };
  expect(await rowsOf('day;price\n01/02/2027;1,234\n28/02/2027;1.000,5\n', { columns })).toEqual([
    ['2027-02-01', '1.234'],
    ['2027-02-28', '1000.5'],
  ]);
});

it.each([
  ['day;price\n2027-01-02;1,234\n', /could hold thousands or a fraction; set decimal/],
  ['day;price\n2027-01-02;1,5\n2027-01-02;1.234\n', /could hold thousands or a fraction/],
  ['day,price\n01/02/2027,1\n', /set date_order/],
  ['day,price\n28/02/2027,1\n02/28/2027,1\n', /another order than the rows above/],
])('fails an ambiguous file, whatever max_bad_rows allows: %j', async (content, message) => {
  await expect(rowsOf(content, { columns: { day: 'DATE', price: 'NUMERIC' }, max_bad_rows: 9 })).rejects.toThrow(
    message,
  );
});
