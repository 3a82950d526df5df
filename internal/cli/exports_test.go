package cli

// These are for the tests that use the root package, which imports this one.

const AddressVariable = addressVariable

var Execute = execute
