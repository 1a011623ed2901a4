// An extender that only decodes and encodes, with Go's standard library. It passes every node.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

type arguments struct {
	Pod       map[string]any
	NodeNames []string
}

type filterResult struct {
	NodeNames   []string
	FailedNodes map[string]string
	Error       string
}

type hostPriority struct {
	Host  string
	Score int64
}

func verb(answer func(names []string) any) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		var args arguments
		if err := json.NewDecoder(request.Body).Decode(&args); err != nil {
			http.Error(out, err.Error(), http.StatusBadRequest)
			return
		}
		out.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(out).Encode(answer(args.NodeNames)); err != nil {
			log.Print(err)
		}
	}
}

func main() {
	http.Handle("/filter", verb(func(names []string) any { return filterResult{NodeNames: names} }))
	http.Handle("/prioritize", verb(func(names []string) any {
		scores := make([]hostPriority, len(names))
		for i, name := range names {
			scores[i].Host = name
		}
		return scores
	}))
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
