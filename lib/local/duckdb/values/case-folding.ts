const casefold = (text: string): string =>
  text.replace(/[^ı]/gu, (character) => character.toLowerCase().toUpperCase().toLowerCase());

export const foldNormalized = (text: string, form: string): string => casefold(text.normalize(form)).normalize(form);
