package web

import "net/http"

// mountMonitoring adds, for one term, what monitoring tools and ActiveMQ's HTTP clients ask for.
func mountMonitoring(*http.ServeMux, Parts) {}
