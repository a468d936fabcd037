package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/stint/stint/service/human"
	"github.com/stint/stint/service/protocol"
)

// jsonBody returns the body without a byte order mark. Its content type is not looked
// at, because `curl -d` gives a wrong one.
func (x *exchange) jsonBody() []byte {
	data := bytes.TrimPrefix(x.body(protocol.MaxFrame), []byte("\ufeff"))
	if !utf8.Valid(data) { // the decoder would put other bytes in their place
		x.fail(invalid("the body is not UTF-8; send other bytes in a base64 field"))
	}
	return data
}

// decode reads the body, which must be one JSON object with no field that T lacks.
func decode[T any](x *exchange) (body T) {
	decoder := strictDecoder(x.jsonBody())
	err := decoder.Decode(&body)
	if _, more := decoder.Token(); err == nil && !errors.Is(more, io.EOF) {
		err = errors.New("something follows the JSON object")
	}
	wrong, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF), wrongType && wrong.Field == "":
		x.fail(invalid("the body must be a JSON object"))
	case wrongType:
		x.fail(invalid("%s cannot be a JSON %.40s", wrong.Field, wrong.Value))
	case errors.Is(err, protocol.TooLarge):
		x.fail(err)
	case err != nil:
		x.fail(invalid("the body cannot be read: %.200s", strings.TrimPrefix(err.Error(), "json: ")))
	}
	return body
}

func strictDecoder(data []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder
}

// batch and holding are lists that are refused at their bound, before the rest takes any memory.
type (
	batch[T any] []T
	holding      []protocol.Held
)

// UnmarshalJSON implements json.Unmarshaler.
func (b *batch[T]) UnmarshalJSON(data []byte) (err error) {
	*b, err = decodeList[T](data, protocol.MaxBatch)
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *holding) UnmarshalJSON(data []byte) (err error) {
	*h, err = decodeList[protocol.Held](data, protocol.MaxHeld)
	return err
}

func decodeList[T any](data []byte, most int) ([]T, error) {
	decoder := strictDecoder(data)
	if first, err := decoder.Token(); err != nil || first == nil {
		return nil, err
	} else if first != json.Delim('[') {
		return nil, &json.UnmarshalTypeError{Value: "value that is not a list"}
	}
	items := []T{}
	for decoder.More() {
		if len(items) == most {
			return nil, protocol.Errorf(protocol.TooLarge, "a list in this request may have at most %d items", most)
		}
		var item T
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// duration reads what the command line does, such as "90s" or "1d".
type duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := human.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// orEmpty keeps a list from being sent as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
