/** BigQuery's JavaScript runs in UTC, and QuickJS would take the machine's time zone. */
const DATES_IN_UTC = String.raw`
  const LocalDate = Date;
  const { prototype } = LocalDate;
  for (const part of ['FullYear', 'Month', 'Date', 'Day', 'Hours', 'Minutes', 'Seconds', 'Milliseconds']) {
    prototype['get' + part] = prototype['getUTC' + part];
    if (part !== 'Day') prototype['set' + part] = prototype['setUTC' + part];
  }
  prototype.getTimezoneOffset = () => 0;
  prototype.getYear = function () { return this.getUTCFullYear() - 1900; };
  prototype.toDateString = function () { return this.toUTCString().replace(/^(\w+), (\d+) (\w+) (\S+).*/, '$1 $3 $2 $4'); };
  prototype.toTimeString = function () { return this.toUTCString().replace(/.* (\S+) GMT$/, '$1 GMT+0000 (UTC)'); };
  prototype.toString = function () { return isNaN(this) ? 'Invalid Date' : this.toDateString() + ' ' + this.toTimeString(); };

  const parse = (text) => {
    if (/^[+-]?\d{4,6}(-\d\d){0,2}$|Z$|GMT|UTC|\b[ECMP][SD]T\b|:\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?$/i.test(text)) return LocalDate.parse(text);
    return LocalDate.parse(/\dT\d/.test(text) ? text + 'Z' : text + ' GMT');
  };
  const timeOf = (args) => (args.length > 1 ? [LocalDate.UTC(...args)] : args.map((arg) => (typeof arg === 'string' ? parse(arg) : arg)));
  globalThis.Date = prototype.constructor = new Proxy(LocalDate, {
    construct: (target, args, subclass) => Reflect.construct(target, timeOf(args), subclass),
    apply: () => new LocalDate().toString(),
    get: (target, key) => (key === 'parse' ? (text) => parse(String(text)) : target[key]),
  });`;

/** QuickJS has no locales, and these would quietly give other text than BigQuery's JavaScript does. */
const WITHOUT_LOCALES = `
  const locales = [
    [String.prototype, 'localeCompare'], [Number.prototype, 'toLocaleString'], [prototype, 'toLocaleString'],
    [prototype, 'toLocaleDateString'], [prototype, 'toLocaleTimeString'],
  ];
  const refusing = (name) => () => { throw new Error((missing = name)); };
  for (const [owner, name] of locales) owner[name] = refusing(name);
  for (const name of ['Intl', 'WebAssembly']) Object.defineProperty(globalThis, name, { get: refusing(name) });`;

/** What a function gave, in a form that JSON can hold. */
export type Packed =
  | null
  | boolean
  | string
  | Packed[]
  | { number: string }
  | { time: number | null; microsecond?: number }
  | { fields: [string, Packed][] };

export type Outcome = { value: Packed } | { error: string } | { missing: string };

/**
 * Runs in the sandbox before a user's function. `call` gives an `Outcome` as JSON, or nothing for a promise, whose
 * outcome `settled` gives later.
 */
export const PRELUDE = `globalThis.__noroshi = (() => {
  let missing, outcome;
  ${DATES_IN_UTC}
  ${WITHOUT_LOCALES}

  const { stringify } = JSON;
  function pack(value) {
    if (typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number') return { number: Object.is(value, -0) ? '-0' : String(value) };
    if (typeof value === 'bigint') return String(value);
    if (typeof value !== 'object' || value === null) return null;
    if (value instanceof LocalDate) return { time: value.getTime(), microsecond: value.microsecond };
    if (Array.isArray(value) || ArrayBuffer.isView(value)) return Array.from(value, pack);
    return { fields: Object.entries(value).filter(([, field]) => field !== undefined).map(([key, field]) => [key, pack(field)]) };
  }
  const succeed = (value) => (outcome = stringify(missing ? { missing } : { value: pack(value) }));
  const fail = (error) => {
    if (error === null || error instanceof InternalError) throw error;
    return (outcome = stringify(missing ? { missing } : { error: String(error) }));
  };

  return {
    call(...args) {
      missing = undefined;
      outcome = stringify({ error: 'The promise was never settled' });
      try {
        const value = this.run.apply(undefined, args);
        if (!(value instanceof Promise)) return succeed(value);
        value.then(succeed).catch(fail);
        return '';
      } catch (error) {
        return fail(error);
      }
    },
    settled: () => outcome,
  };
})()`;
