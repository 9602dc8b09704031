// test/upgrade carries on what the release stored. These are the fields whose loss would change no ending there.
import { expect, it } from 'vitest';
import { upgrade } from '../../../lib/engine/rules/upgrade.ts';

const upgraded = (record: object) => JSON.parse(JSON.stringify(upgrade({ format: 1, changedAt: 5, ...record })));
const FORMAT_2 = { format: 2, changedAt: 5 };

it('keeps how often a job has been called in vain', () => {
  const live = { nonce: 'n', hop: 1 };
  expect(upgraded({ kind: 'job', state: 'queued', nudges: 3 }).calls).toEqual({ count: 4, lastAt: 5 });
  expect(upgraded({ kind: 'job', state: 'running', live: { ...live, calls: 7, trouble: 'no memory' } })).toEqual({
    ...FORMAT_2,
    kind: 'job',
    state: 'running',
    live,
    calls: { count: 7, lastAt: 5, error: 'no memory' },
  });
});

it("keeps a job's place in the queue, and the requests and messages that it has seen", () => {
  const kept = { kind: 'job', state: 'waiting', obstacle: { kind: 'slot' }, ticket: 't', request: 2, messages: ['m'] };
  expect(upgraded({ ...kept, yields: true })).toEqual({ ...FORMAT_2, ...kept, backfill: true });
});

it('puts both kinds of news in the outbox, also for a job with no attempt', () => {
  expect(upgraded({ kind: 'job', lowering: 0, unannounced: true }).outbox).toEqual({ lower: 0, announce: true });
});

it('keeps a turn that is closing', () => {
  const turn = { holder: '2027-01-02', closing: true, epoch: 4, tables: {} };
  expect(upgraded({ kind: 'turn', ...turn })).toEqual({ ...FORMAT_2, kind: 'admission', ...turn, slots: [] });
});

it('renames the kind of error that is worth another try, wherever it stands', () => {
  const [before, after] = [{ kind: 'passing' }, { kind: 'transient' }];
  expect(upgraded({ kind: 'task', failure: before }).failure).toEqual(after);
  expect(
    upgraded({ kind: 'job', error: before, history: [{ error: before }], retried: { passing: 2, conflict: 1 } }),
  ).toMatchObject({
    error: after,
    history: [{ error: after }],
    retried: { transient: 2, conflict: 1 },
  });
});
