#!/bin/sh
# Stages the incident of docs/investigating.md with real processes, in a new directory:
# a frozen worker that reports late, a service crash and a killed worker.
set -eu
mkdir "${1:?give a new directory}"
cd "$1"
export STINT_DIR="$PWD/data"
unset STINT_SOCKET
exec 3>&1 >stage.log 2>&1

# The handler charges an invoice by adding it to the ledger. A "hold" file makes an attempt slow.
cat >charge <<'END'
#!/bin/sh
read -r invoice
echo "charging $invoice" >&2
while [ -e "hold-$invoice-$STINT_ATTEMPT" ]; do sleep 0.05; done
[ "$invoice" != inv-4 ] || { echo "card declined" >&2; exit 3; }
echo "$invoice" >>ledger
echo "charged $invoice" >&2
END
chmod +x charge
touch ledger hold-inv-2-1 hold-inv-3-1

await() { until "$@"; do sleep 0.05; done; }
says() { words=$1 && shift && stint "$@" 2>&1 | grep -q "$words"; }
charged_twice() { [ "$(grep -c "$1" ledger)" = 2 ]; }
submit() { stint submit --queue billing --kind charge --key "$1" --payload "$1"; }
serve() { stint serve --lease 2s 3>&- & service=$! && await stint status; }
work() { stint work --queue billing --kind charge -- ./charge 3>&- & }

serve
submit inv-1
submit inv-2
work
frozen=$!
await says charging logs 2

# The first worker freezes. Someone finds no charge, and lets job 2 run again. Then the slow charge goes through.
kill -STOP $frozen
await says '^2$' list --state unknown --ids
stint resolve 2 --as not-applied --note 'inv-2 is not in the ledger'
work
killed=$!
await says '^2$' list --state succeeded --ids
rm hold-inv-2-1
await charged_twice inv-2

# The service crashes while job 3 runs, and then the second worker is killed.
submit inv-3
submit inv-4
await says charging logs 3
kill -KILL $service
wait $service || true
serve
kill -KILL $killed
await says '^3$' list --state unknown --ids

# The first worker thaws, and reports.
kill -CONT $frozen
await says report_refused events --job 2
await says '^4$' list --state failed --ids
kill $frozen
wait $frozen
stint stop
rm hold-inv-3-1
echo "The data directory is $1/data, and the ledger $1/ledger." >&3
