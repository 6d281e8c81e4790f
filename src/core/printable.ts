/** Controls, and all that is invisible or passes for a space: in a script, it can make code look like a comment. */
const UNSEEN = /[^\P{Cc}\n]|[^\P{Z} ]|[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;

/** Shows those characters as escapes, so that text from a file or a planner cannot drive the terminal or hide in it. */
export function printable(text: string): string {
  return text.replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** The same for JSON text, whose value stays as it is. */
export function printableJson(json: string): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(UNSEEN, (character) => character.split('').map(escaped).join(''));
}
