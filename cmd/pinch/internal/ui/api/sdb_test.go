package api

import (
	"fmt"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func TestNoUserReadsSDB(t *testing.T) {
	hash, _ := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	s, err := newServer(t, fmt.Sprintf("osenv: {driver: env}\napi_users: {ci: {password: %q, functions: ['*'], targets: ['*']}}\n", hash))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, post(s, "/run", credentials+"&client=runner&fun=sdb.get&uri=sdb://osenv/PATH"), 400, "not offered over the API")
}
