// The host's interfaces are not files to bundle.
export default { external: [/^pawl:/] };
