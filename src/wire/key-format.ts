// A key id is 8 random bytes and then the project's name, in hex, so a key alone says which project it is for.
const KEY_ID = /^key_[0-9a-f]{16}((?:[2-7][0-9a-f]){1,128})$/
const KEY = /^sw(key_[0-9a-f]+)_[0-9a-f]{48}$/

/** `undefined` for anything but a scoped key, such as the deployment's admin key. */
export function idOfKey(secret: string): string | undefined {
  return KEY.exec(secret)?.[1]
}

export function projectOfKey(keyId: string): string | undefined {
  return KEY_ID.exec(keyId)?.[1]?.replace(/../g, (hex) => String.fromCharCode(Number.parseInt(hex, 16)))
}
