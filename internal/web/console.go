package web

import "net/http"

// mountConsole adds the console's pages for one term.
func mountConsole(*http.ServeMux, Parts) {}
