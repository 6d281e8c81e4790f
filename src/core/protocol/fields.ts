import type { TSchema } from '@sinclair/typebox';
import { Type } from '../validator.js';

export const PROTOCOL_VERSION = 1;

export const Version = Type.Literal(PROTOCOL_VERSION);
export const Count = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
/** Milliseconds since 1970, up to the year 9999. */
export const Time = Type.Integer({ minimum: 0, maximum: 253_402_300_799_999 });
export const Text = Type.String({ minLength: 1, maxLength: 4096 });
export const Digest = Type.String({ pattern: '^[0-9a-f]{64}$' });
export const Token = Type.String({ pattern: '^[A-Z][A-Z0-9_]{0,63}$' });
export const nullable = <T extends TSchema>(schema: T) => Type.Union([schema, Type.Null()]);
