package web

import "github.com/godwit-mq/godwit/internal/web/console"

// Routes names all that the port serves.
func Routes() []string {
	all := mount(Parts{}).patterns
	for _, route := range routes() {
		all = append(all, route.method+" "+APIPrefix+route.path)
	}
	for _, route := range console.Routes() {
		all = append(all, console.Prefix+route)
	}
	return all
}
