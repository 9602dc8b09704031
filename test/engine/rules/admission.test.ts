import { describe, expect, it } from 'vitest';
import { grantSlots, passTurn } from '../../../lib/engine/rules/admission.ts';
import { admissionOf, GRAPH, jobRecord, NOW, RUN, runRecord, succeeded } from './facts.ts';

describe('the turn', () => {
  const idle = { now: NOW, jobs: [succeeded('d.today', 3)], holder: { run: runRecord(), graph: GRAPH } };
  const working = { ...idle, jobs: [jobRecord('d.report', { state: 'queued' })] };
  const newer = { holds: '2027-01-09', newest: '2027-01-09', newestStart: Date.parse('2027-01-09') };

  it('stays with a run that has work', () => expect(passTurn(admissionOf(), working).record).toBeUndefined());

  it('is first only marked as closing', () => {
    expect(passTurn(admissionOf(), idle).record).toMatchObject({ holder: RUN.run, closing: true, epoch: 3 });
  });

  it('opens again if work has turned up since', () => {
    const { record } = passTurn(admissionOf({ closing: true }), working);
    expect(record).toMatchObject({ holder: RUN.run, closing: undefined, epoch: 3 });
  });

  it('goes to the next run in the queue, with a note of what was written', () => {
    const admission = admissionOf({ closing: true, tables: { 'd.today': newer } });
    const { record, restore } = passTurn(admission, { ...idle, next: '2027-01-05' });
    expect(record).toMatchObject({
      holder: '2027-01-05',
      epoch: 4,
      tables: { 'd.today': { ...newer, holds: RUN.run } },
    });
    expect(restore).toBeUndefined();
  });

  it('ends with a rebuild for the newest run when nobody waits', () => {
    const { record, restore } = passTurn(admissionOf({ closing: true, tables: { 'd.today': newer } }), idle);
    expect([record?.holder, restore?.jobs]).toEqual([
      undefined,
      [{ pipeline: 'p', run: '2027-01-09', job: 'd.today' }],
    ]);
  });
});

it('gives the slots that have come free to the first in the queue', () => {
  const slot = (job: string, ticket: string) => ({ ...RUN, job, ticket });
  const admission = admissionOf({ slots: [slot('running', 'a'), slot('again', 'b')] });
  // `again` has ended and now waits anew, under another ticket.
  const holders = [jobRecord('running', { state: 'running', ticket: 'a' }), jobRecord('again', { ticket: 'c' })];
  const queue = [holders[1], jobRecord('next', { ticket: 'd' }), jobRecord('last', { ticket: 'e' })];
  expect(grantSlots(admission, { holders, queue, cap: 3 }).record?.slots).toEqual([
    slot('running', 'a'),
    slot('again', 'c'),
    slot('next', 'd'),
  ]);
});
