package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// field is a member of a struct as JSON has it, which takes in those of embedded structs.
type field struct {
	reflect.StructField
	name string
	// required is set unless the tag lets a zero value be left out. In an input, it may then not be zero.
	required bool
}

func fieldsOf(t reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, field{f, name, !strings.HasPrefix(options, "omit")})
		}
	}
	return fields
}

// decode fills a struct from a request. It refuses what it has no field for: a misspelt selector must not select all.
func decode(r *http.Request, input any) (err error) {
	target := reflect.ValueOf(input).Elem()
	switch {
	case r.Method == http.MethodGet:
		err = decodeQuery(r.URL.RawQuery, target)
	case r.URL.RawQuery != "":
		err = errors.New("a POST has its parameters in a JSON body, and none in the URL")
	default:
		err = decodeBody(r.Body, input)
	}
	if err != nil {
		return err
	}
	for _, f := range fieldsOf(target.Type()) {
		if f.required && target.FieldByIndex(f.Index).IsZero() {
			return fmt.Errorf("%s is missing", f.name)
		}
	}
	if checked, ok := input.(interface{ check() error }); ok {
		return checked.check()
	}
	return nil
}

func decodeBody(body io.Reader, input any) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	var mistyped *json.UnmarshalTypeError
	if err := decoder.Decode(input); errors.As(err, &mistyped) && mistyped.Field != "" {
		return fmt.Errorf("%s cannot be this %s", mistyped.Field[strings.LastIndex(mistyped.Field, ".")+1:], mistyped.Value)
	} else if err != nil {
		return fmt.Errorf("the body is not the JSON object that this operation takes: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("the body has more than one JSON object")
	}
	return nil
}

func decodeQuery(query string, target reflect.Value) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return err
	}
	fields := fieldsOf(target.Type())
	for name, texts := range values {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if i < 0 {
			return fmt.Errorf("this operation has no parameter %q", name)
		} else if len(texts) > 1 {
			return fmt.Errorf("%s is given twice", name)
		}
		value := target.FieldByIndex(fields[i].Index)
		if value.Kind() == reflect.String {
			value.SetString(texts[0])
		} else if json.Unmarshal([]byte(texts[0]), value.Addr().Interface()) != nil {
			return fmt.Errorf("%s must be of the type %s", name, scalarType(value.Kind()))
		}
	}
	return nil
}

// Query writes the input of a GET as the query of its URL.
func Query(input any) string {
	values, source := url.Values{}, reflect.ValueOf(input)
	for _, f := range fieldsOf(source.Type()) {
		if value := source.FieldByIndex(f.Index); !value.IsZero() {
			values.Set(f.name, fmt.Sprint(value))
		}
	}
	return values.Encode()
}
