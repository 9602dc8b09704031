import { describe, expect, test } from 'vitest';
import { CLI } from '../cli/noroshi.ts';
import { FORMATS, readFixture } from '../upgrade/fixtures.ts';
import { carryOnGoogle, type StoredDeployment } from '../upgrade/google.ts';
import { describeCloud, emulators } from './rig/suite.ts';

describeCloud('what a release left in Firestore and Storage', () => {
  describe.each(FORMATS)('in %s', (format) => {
    test.each(['delivered', 'lost'] as const)(
      'is shown and finished as by the release, with its messages %s',
      async (messages) => {
        const { stored, outcomes } = readFixture<{ stored: StoredDeployment; outcomes: object }>(format, 'google');
        const { transcript, sentTwice } = await carryOnGoogle({ emulators, cli: CLI }, stored, messages);
        expect(sentTwice).toEqual([]);
        // Later releases may print more fields.
        expect(transcript).toMatchObject(outcomes[messages].transcript);
      },
      300_000,
    );
  });
});
