// How a record is kept in Firestore: a document whose id is the key, with these fields.
//   value                            the value as JSON text; not indexed
//   token                            tells one write from another; not indexed
//   state                            a copy of the value's `state`, for people to filter by in the console
//   wakeAt, group, rank, changedAt   each query uses the single-field index of one
import type { Entry, Indexes, RecordQuery } from '../ports/records.ts';
import type { FirestoreClient } from './connect/firestore.ts';
import { RECORDS_COLLECTION } from './deployment.ts';

type RequestOf<Method extends 'batchWrite' | 'runQuery'> = NonNullable<Parameters<FirestoreClient[Method]>[0]>;
export type Write = NonNullable<RequestOf<'batchWrite'>['writes']>[number];
export type Document = NonNullable<Write['update']>;
type Fields = NonNullable<Document['fields']>;
type StructuredQuery = NonNullable<RequestOf<'runQuery'>['structuredQuery']>;
type Filter = NonNullable<StructuredQuery['where']>;

const LAST_CHARACTER = '\u{10FFFF}';

/** Firestore keeps a document's version if a write changes nothing. A new `token` makes every write a change. */
export function fieldsOf(value: object, { wakeAt, group, rank, changedAt }: Indexes, token: string): Fields {
  return {
    value: { stringValue: JSON.stringify(value) },
    token: { stringValue: token },
    changedAt: numberValue(changedAt),
    ...(wakeAt !== undefined && { wakeAt: numberValue(wakeAt) }),
    ...(group !== undefined && { group: { stringValue: group } }),
    ...(rank !== undefined && { rank: { stringValue: rank } }),
    ...('state' in value && typeof value.state === 'string' && { state: { stringValue: value.state } }),
  };
}

export function entryOf({ name, fields, updateTime }: Document): Entry {
  const key = name?.slice(name.lastIndexOf('/') + 1) ?? '';
  return { key, value: JSON.parse(fields?.value?.stringValue ?? ''), version: versionOf(updateTime) };
}

export function versionOf(updateTime: Document['updateTime']): string {
  return `${Number(updateTime?.seconds)}.${String(updateTime?.nanos ?? 0).padStart(9, '0')}`;
}

export function preconditionOf(expected: string | undefined): Write['currentDocument'] {
  if (expected === undefined) return { exists: false };
  const [seconds, nanos] = expected.split('.').map(Number);
  return { updateTime: { seconds, nanos } };
}

/** Undefined for a query that nothing can match. `collection` is the collection's full name. */
export function queryOf(collection: string, query: RecordQuery): StructuredQuery | undefined {
  if (query.limit === 0) return undefined;
  const base = {
    from: [{ collectionId: RECORDS_COLLECTION }],
    limit: query.limit ? { value: query.limit } : undefined,
  };
  const ordered = (fieldPath: string): StructuredQuery => ({ ...base, orderBy: [{ field: { fieldPath } }] });
  const by = (fieldPath: string, op: Operator, value: Fields[string]): Filter => ({
    fieldFilter: { field: { fieldPath }, op, value },
  });

  if ('group' in query) return { ...ordered('__name__'), where: by('group', 'EQUAL', { stringValue: query.group }) };
  if ('ranks' in query || 'groups' in query) {
    const [fieldPath, { from, to }] = 'ranks' in query ? ['rank', query.ranks] : ['group', query.groups];
    const filters = [
      by(fieldPath, 'GREATER_THAN_OR_EQUAL', { stringValue: from }),
      by(fieldPath, 'LESS_THAN_OR_EQUAL', { stringValue: to }),
    ];
    const direction = 'ranks' in query && query.descending ? 'DESCENDING' : 'ASCENDING';
    return {
      ...base,
      orderBy: [{ field: { fieldPath }, direction }],
      where: { compositeFilter: { op: 'AND', filters } },
    };
  }
  if ('wakeBy' in query) {
    return { ...ordered('wakeAt'), where: by('wakeAt', 'LESS_THAN_OR_EQUAL', numberValue(query.wakeBy)) };
  }
  if ('changedSince' in query) {
    const where = by('changedAt', 'GREATER_THAN_OR_EQUAL', numberValue(query.changedSince));
    return { ...ordered('changedAt'), where };
  }

  const { prefix, after = '' } = query;
  const at = (key: string, before: boolean) => ({ values: [{ referenceValue: `${collection}/${key}` }], before });
  const resumes = after !== '' && Buffer.compare(Buffer.from(after), Buffer.from(prefix)) >= 0;
  if (resumes && !after.startsWith(prefix)) return undefined;
  const range = prefix ? { startAt: at(prefix, true), endAt: at(prefix + LAST_CHARACTER, true) } : {};
  return { ...ordered('__name__'), ...range, ...(resumes && { startAt: at(after, false) }) };
}

type Operator = NonNullable<Filter['fieldFilter']>['op'];

function numberValue(number: number): Fields[string] {
  return Number.isSafeInteger(number) ? { integerValue: number } : { doubleValue: number };
}
