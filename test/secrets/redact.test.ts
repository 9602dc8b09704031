import fc from 'fast-check';
import { expect, it } from 'vitest';
import { redactedLines, redactorOf } from '../../lib/secrets/redact.ts';

it('hides a secret in base64, whatever stands around it', () => {
  const secret = fc.stringMatching(/^[!-~]{12,40}$/);
  const hides = (value: string, before: string, after: string) =>
    redactorOf([value])(btoa(before + value + after)).includes('[secret]');
  fc.assert(fc.property(secret, fc.string(), fc.string(), hides), { seed: 1 });
});

it('hides a secret however the output is cut', () => {
  const text = 'a: open sesame\nb: open sesame';
  for (let cut = 0; cut <= text.length; cut++) {
    const lines: string[] = [];
    const writer = redactedLines(redactorOf(['open sesame\n']), (line) => lines.push(line));
    writer.write(text.slice(0, cut));
    writer.write(text.slice(cut));
    writer.end();
    expect(lines).toEqual(['a: [secret]', 'b: [secret]']);
  }
});

it("hides secrets that overlap, a key file's fields, and an address's password", () => {
  const keyFile = JSON.stringify({ type: 'key', private_key: 'first-line-of-key\nsecond-line-of-key\n' });
  const redact = redactorOf(['abcdef', 'defghi', keyFile, 'postgres://me:swordfish@host/db', '']);
  expect(redact('1 abcdefghi 2 second-line-of-key 3 swordfish key')).toBe('1 [secret] 2 [secret] 3 [secret] key');
});

it('leaves out the whole of an endless line, and goes on after it', () => {
  const lines: string[] = [];
  const writer = redactedLines(redactorOf(['open sesame']), (line) => lines.push(line));
  for (const text of [`${'x'.repeat(2 << 20)}open se`, 'same', ' still\nnext\n']) writer.write(text);
  expect(lines).toEqual([expect.stringContaining('left out'), 'next']);
});
