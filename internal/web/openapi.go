package web

import (
	"net/http"
	"reflect"
	"strings"
	"time"
)

type object = map[string]any

// schemas are those of the structs that have been met, by name.
type schemas map[string]object

// openAPI describes routes in OpenAPI 3.1, from the types that they read and write.
func openAPI(all []route) object {
	paths, known := object{}, schemas{}
	for _, route := range all {
		paths[route.path] = object{strings.ToLower(route.method): known.operation(route)}
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Godwit", "version": strings.TrimPrefix(APIPrefix, "/api/v"),
			"description": "Manages a Godwit broker. Text in answers comes from clients, and has to be escaped before it is shown.",
		},
		"servers":    []object{{"url": APIPrefix}},
		"security":   []object{{"login": []string{}}},
		"paths":      paths,
		"components": object{"schemas": known, "securitySchemes": object{"login": object{"type": "http", "scheme": "basic"}}},
	}
}

func (s schemas) operation(route route) object {
	success := object{"application/octet-stream": object{}}
	if route.output != nil {
		success = s.content(route.output)
	}
	words := strings.FieldsFunc(route.path, func(c rune) bool { return strings.ContainsRune("/-.", c) })
	operation := object{
		"operationId": strings.Join(words, "_"), "summary": route.summary,
		"responses": object{
			"200": object{"description": "Success.", "content": success},
			"default": object{"content": s.content(reflect.TypeFor[Problem]()), "description": "400: bad input. 401: no login. " +
				"403: not allowed. 404: not found. 409: in use, or at a limit. 413: too large. 503: not the master."},
		},
	}
	if route.streams {
		success[ProgressType] = success["application/json"]
		operation["description"] = "A client that accepts " + ProgressType + " gets a line for each step; " +
			"the last is finished, and has any error. Closing the connection stops the operation, and what is done stays done."
	}
	if route.method == http.MethodPost {
		operation["requestBody"] = object{"required": true, "content": s.content(route.input)}
		return operation
	}
	parameters := []object{}
	for _, f := range fieldsOf(route.input) {
		parameters = append(parameters,
			object{"name": f.name, "in": "query", "required": f.required, "description": f.Tag.Get("doc"), "schema": s.of(f.Type)})
	}
	operation["parameters"] = parameters
	return operation
}

func (s schemas) content(t reflect.Type) object {
	return object{"application/json": object{"schema": s.of(t)}}
}

// of returns the schema of what encoding/json makes of a type.
func (s schemas) of(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	}
	switch t.Kind() {
	case reflect.Interface:
		return object{}
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.Struct:
		return object{"$ref": "#/components/schemas/" + s.define(t)}
	case reflect.Int64, reflect.Uint64:
		return object{"type": "integer", "format": "int64"}
	}
	return object{"type": scalarType(t.Kind())}
}

// define adds the schema of a struct, and returns its name. That of List[Job] is JobList.
func (s schemas) define(t reflect.Type) string {
	name, argument, _ := strings.Cut(strings.TrimSuffix(t.Name(), "]"), "[")
	name = argument[strings.LastIndex(argument, ".")+1:] + name
	if s[name] != nil {
		return name
	}
	properties, required := object{}, []string{}
	s[name] = object{"type": "object", "properties": properties}
	for _, f := range fieldsOf(t) {
		property := s.of(f.Type)
		if properties[f.name] = property; f.Tag.Get("doc") != "" {
			property["description"] = f.Tag.Get("doc")
		}
		if f.required {
			required = append(required, f.name)
		}
	}
	s[name]["required"] = required
	return name
}

func scalarType(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Float32, reflect.Float64:
		return "number"
	}
	return "integer"
}
