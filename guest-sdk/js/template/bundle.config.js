// The host provides the `pawl:` imports at run time, so they are not bundled.
export default { external: [/^pawl:/] };
