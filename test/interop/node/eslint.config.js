import js from '@eslint/js';
import globals from 'globals';

// The paths are from the root of the repository, where the lint script runs this.
export default [
  js.configs.recommended,
  { files: ['test/interop/**/*.js'], languageOptions: { globals: globals.node } },
  { files: ['internal/**/*.js'], languageOptions: { globals: globals.browser, sourceType: 'script' } },
];
