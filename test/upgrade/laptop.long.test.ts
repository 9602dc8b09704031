import { expect, it } from 'vitest';
import { CLI } from '../cli/noroshi.ts';
import { FORMATS, readFixture } from './fixtures.ts';
import { carryOnLaptop, type StoredLaptop } from './laptop.ts';

it.each(FORMATS)(
  'a state folder in %s is shown and finished as by the release',
  async (format) => {
    const { stored, transcript } = readFixture<{ stored: StoredLaptop; transcript: object[] }>(format, 'laptop');
    // Later releases may print more fields.
    expect(await carryOnLaptop(CLI, stored)).toMatchObject(transcript);
  },
  120_000,
);
