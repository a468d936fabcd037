package jobfile

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

func want(what string, value gjson.Result) error {
	return fmt.Errorf("want %s, not %.40s", what, value.Raw)
}

// text refuses half of a surrogate pair, which decoding would silently turn into another character.
func text(value gjson.Result) (string, error) {
	const replacement = string(utf8.RuneError)
	if value.Type != gjson.String {
		return "", want("a string", value)
	}
	if n := strings.Count(value.Str, replacement); n > 0 && n > strings.Count(value.Raw, replacement)+strings.Count(strings.ToLower(value.Raw), `\ufffd`) {
		return "", errors.New("it has half of a surrogate pair, which is not text")
	}
	return value.Str, nil
}

// scalar returns a string's text, or a number or truth value in plain digits or letters.
func scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return strconv.FormatFloat(value.Num, 'f', -1, 64)
	}
	return strings.TrimSpace(value.String())
}

// each visits a list's elements, or an object's members, up to the first error.
func each(value gjson.Result, visit func(name, element gjson.Result) error) (err error) {
	value.ForEach(func(name, element gjson.Result) bool {
		err = visit(name, element)
		return err == nil
	})
	return err
}

func texts(value gjson.Result) (list []string, err error) {
	if !value.IsArray() {
		return nil, want("a list of strings", value)
	}
	err = each(value, func(_, element gjson.Result) error {
		s, err := text(element)
		list = append(list, s)
		return err
	})
	return list, err
}

// variables never repeats a value in its errors, because it may be a secret.
func variables(value gjson.Result) (pairs []string, err error) {
	if value.IsObject() {
		err = each(value, func(name, element gjson.Result) error {
			s, err := text(element)
			if pairs = append(pairs, name.Str+"="+s); strings.Contains(name.Str, "=") {
				return protocol.Invalid
			}
			return err
		})
	} else {
		pairs, err = texts(value)
	}
	if err != nil {
		return nil, errors.New(`want strings, as {"NAME": "value"} or ["NAME=value"]`)
	}
	return pairs, nil
}

// content is a string's text, or any other JSON value as it was written. It is never nil.
func content(value gjson.Result) ([]byte, error) {
	if value.Type != gjson.String {
		return []byte(value.Raw), nil
	}
	s, err := text(value)
	return append([]byte{}, s...), err
}

func base64Content(value gjson.Result) ([]byte, error) {
	s, err := text(value)
	if err != nil {
		return nil, err
	}
	return base64.RawStdEncoding.AppendDecode([]byte{}, []byte(strings.TrimRight(s, "=\r\n")))
}

func integer(value gjson.Result) (int, error) {
	n, err := strconv.ParseInt(scalar(value), 10, 32)
	if err != nil {
		return 0, want("a whole number", value)
	}
	return int(n), nil
}

func positive(value gjson.Result) (int, error) {
	n, err := integer(value)
	if err != nil || n < 1 {
		return 0, want("a whole number from 1 to "+strconv.Itoa(math.MaxInt32), value)
	}
	return n, nil
}

func boolean(value gjson.Result) (bool, error) {
	word := strings.ToLower(scalar(value))
	if word != "true" && word != "false" {
		return false, want("true or false", value)
	}
	return word == "true", nil
}

func duration(value gjson.Result) (time.Duration, error) { return human.ParseDuration(scalar(value)) }

func size(value gjson.Result) (int64, error) { return human.ParseSize(scalar(value)) }

func moment(value gjson.Result) (human.Moment, error) {
	return human.ParseMoment(scalar(value), time.Now(), human.Future)
}

// parents reads one parent or a list: a number is an id, and a string is a key.
func parents(value gjson.Result, ids []uint64) (_ []uint64, keys []string, err error) {
	add := func(_, parent gjson.Result) error {
		if id, err := strconv.ParseUint(parent.Raw, 10, 64); err == nil && id > 0 {
			ids = append(ids, id)
			return nil
		}
		key, err := text(parent)
		if keys = append(keys, key); err != nil || key == "" {
			return want("ids as numbers, or keys as strings", parent)
		}
		return nil
	}
	if value.IsArray() {
		err = each(value, add)
	} else {
		err = add(value, value)
	}
	return ids, keys, err
}
