package message

import (
	"math"
	"reflect"
	"testing"
)

func TestValuesReadAsJavaPrintsThemAndAreReadBack(t *testing.T) {
	for want, value := range map[string]any{
		"1.0": 1.0, "1.0E7": 1e7, "-1.5E-4": -1.5e-4, "0.1": float32(0.1), "Infinity": math.Inf(1), "true": true, "a b": "a b",
		"-1": int8(-1), "300": int16(300), "70000": int32(70000), "9007199254740993": int64(9007199254740993), "é": Char('é'), "AQI=": []byte{1, 2},
	} {
		if got := Text(value); got != want {
			t.Errorf("%v reads %s, not %s", value, got, want)
		}
		if back, err := ParseText(TypeOf(value), want); err != nil || !reflect.DeepEqual(back, value) {
			t.Errorf("%s is read as %#v: %v", want, back, err)
		}
	}
}

func TestEveryStartOfANestedValueIsRight(t *testing.T) {
	const want = `{"b": [1.0, null, "NaN", "x"], "é<": "AQIDBAU=", "": "ééééé\n"}`
	nested := Map{{"b", []any{1.0, nil, math.NaN(), Char('x')}}, {"é<", []byte{1, 2, 3, 4, 5}}, {"", "ééééé\n"}}
	if got := Text(nested); got != want {
		t.Fatalf("it reads %s", got)
	}
	for limit := range len(want) {
		if got := StartOfText(nested, limit); got[:limit] != want[:limit] {
			t.Errorf("its first %d bytes read %s", limit, got)
		}
	}
}

func FuzzAValueThatWasReadKeepsItsText(f *testing.F) {
	f.Add("float", "1e-7")
	f.Add("char", "é")
	f.Fuzz(func(t *testing.T, typeName, text string) {
		value, err := ParseText(typeName, text)
		if err != nil {
			return
		}
		if again, err := ParseText(TypeOf(value), Text(value)); err != nil || Text(again) != Text(value) {
			t.Errorf("%v became %v: %v", value, again, err)
		}
	})
}
