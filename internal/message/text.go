package message

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// TypeOf names the type of an Entry's value, after Java's.
func TypeOf(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case int8:
		return "byte"
	case int16:
		return "short"
	case int32:
		return "int"
	case int64:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case Char:
		return "char"
	case []byte:
		return "bytes"
	case Map:
		return "map"
	case []any:
		return "list"
	}
	return "null"
}

// Text gives an Entry's value as Java prints it, but with bytes in Base64, and maps and lists in JSON.
func Text(value any) string { return StartOfText(value, math.MaxInt-utf8.UTFMax) }

// StartOfText is Text, of which only the first limit bytes are sure to be there and right.
func StartOfText(value any, limit int) string {
	switch v := value.(type) {
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case int8, int16, int32, int64:
		return strconv.FormatInt(ValueOf(v).Integer, 10)
	case float32:
		return fractionText(float64(v), 32)
	case float64:
		return fractionText(v, 64)
	case Char:
		return string(rune(v))
	case []byte:
		return base64.StdEncoding.EncodeToString(v[:min(len(v), limit)])
	case Map, []any:
		return string(appendJSON(nil, v, limit))
	}
	return "null"
}

// fractionText writes a number as Java does: 1.0, 1.5E10, Infinity.
func fractionText(n float64, bits int) string {
	if !isFinite(n) {
		return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(n))
	}
	format := byte('f')
	if size := math.Abs(n); n != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'E'
	}
	text, exponent, scaled := strings.Cut(strconv.FormatFloat(n, format, -1, bits), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scaled {
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it.
		text += "E" + strconv.Itoa(power)
	}
	return text
}

func isFinite(n float64) bool { return !math.IsNaN(n) && !math.IsInf(n, 0) }

// IsBare reports whether JSON has a value's text as it is, without quotes.
func IsBare(value any) bool {
	switch value.(type) {
	case string, Char, []byte:
		return false
	}
	return isFinite(ValueOf(value).Float)
}

// appendJSON writes a value with its entries in order. It may leave out what comes after the first limit bytes.
func appendJSON(out []byte, value any, limit int) []byte {
	separate := func(i int) bool {
		if i > 0 {
			out = append(out, ", "...)
		}
		return len(out) <= limit
	}
	switch v := value.(type) {
	case Map:
		out = append(out, '{')
		for i := 0; i < len(v) && separate(i); i++ {
			out = appendJSON(append(appendJSON(out, v[i].Name, limit), ": "...), v[i].Value, limit)
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for i := 0; i < len(v) && separate(i); i++ {
			out = appendJSON(out, v[i], limit)
		}
		return append(out, ']')
	}
	text := StartOfText(value, limit)
	if IsBare(value) {
		return append(out, text...)
	}
	quoted := bytes.NewBuffer(out)
	encoder := json.NewEncoder(quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text[:min(len(text), limit+utf8.UTFMax)]) // A string always encodes.
	return bytes.TrimSuffix(quoted.Bytes(), []byte("\n"))
}

// ParsedTypes are those that ParseText reads.
const ParsedTypes = "string, boolean, byte, short, int, long, float, double, char or bytes"

// ParseText undoes TypeOf and Text.
func ParseText(typeName, text string) (any, error) {
	switch typeName {
	case "string":
		return text, nil
	case "boolean":
		return strconv.ParseBool(text)
	case "byte":
		return parseInteger[int8](text, 8)
	case "short":
		return parseInteger[int16](text, 16)
	case "int":
		return parseInteger[int32](text, 32)
	case "long":
		return parseInteger[int64](text, 64)
	case "float":
		number, err := strconv.ParseFloat(text, 32)
		return float32(number), err
	case "double":
		return strconv.ParseFloat(text, 64)
	case "bytes":
		return base64.StdEncoding.DecodeString(text)
	case "char":
		if units := utf16.Encode([]rune(text)); len(units) == 1 {
			return Char(units[0]), nil
		}
		return nil, fmt.Errorf("%.40q is not one char", text)
	}
	return nil, fmt.Errorf("the type %.40q is not %s", typeName, ParsedTypes)
}

func parseInteger[T int8 | int16 | int32 | int64](text string, bits int) (any, error) {
	number, err := strconv.ParseInt(text, 10, bits)
	return T(number), err
}
