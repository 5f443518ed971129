# The words from which a column's meaning is guessed. A name is split into singular words first.

key words: id key no nr num number code uuid guid ref identifier hash
people: customer cust client user member household shopper buyer subscriber visitor
  patient guest player donor student person consumer cardholder passenger rider
  respondent kunde kunden cliente klant usuario borrower voter applicant
other actors: account acct card cc loyalty device sensor machine vehicle meter company
  organization organisation org tenant employee driver seller entity subject
  participant author email msisdn
occasions: transaction trans txn tx order invoice basket receipt event session visit row
  line record ticket payment purchase booking trip request log index unnamed
  encounter claim sale
things: product item stock sku article store shop branch merchant page movie track song
  category postal zip post campaign coupon promo region country city state
  department
codes: sku zip zipcode postcode isbn ean upc mcc uuid guid msisdn
personal: email mail phone telephone mobile address street surname firstname lastname
  fullname username ssn passport iban ip password forename nickname vorname
  nachname prenom nombre apellido
name bearers: first last full given family middle maiden display legal preferred billing bill
  shipping ship delivery recipient contact owner holder account card payee payer
  sender beneficiary employee manager rep agent staff author driver seller
  participant applicant attendee doctor guardian parent spouse partner child
named things: segment group type tier plan method event class
no things: unique resp response anonymous anon distinct external internal global primary source pseudo
kinds: type kind category channel region department status genre sector brand
prose: comment note remark message feedback review text
dates: date dt datum fecha timestamp datetime ts at day since epoch created when
later: ship shipped delivery delivered due end updated modified return
beginnings: created creation joined join signup signed registered registration opened
  enrolled enrollment acquired since start started
updates: updated update modified changed synced last latest
births: birth born dob birthday birthdate
times: time zeit uhrzeit hora heure hour
totals: amount amt sale revenue spend spent total turnover paid gmv betrag umsatz
  montant importe
prices: price preis prix precio cost fare fee charge
quantities: quantity qty unit menge anzahl quantite cantidad
measures: value duration reading score minute second usage
outflows: debit withdrawal withdrawn out outflow soll
inflows: credit deposit in inflow haben
side amounts: discount disc tax vat shipping freight tip coupon refund balance
coordinates: latitude longitude lat lon lng
outcomes: churn churned exited attrition target outcome converted fraud defaulted
losses: churn churned exited attrition fraud default defaulted lapsed cancelled canceled unsubscribed
  died death complaint
sensitive: gender sex race ethnicity religion nationality disability marital age birth dob

# What a survey tool records of each response. This is a regular expression.
about a response: |
  (start|started|end|ended|recorded|submit|submitted|completion|completed|modified)([ ](date|time|at|on))?
  | date[ ](started|submitted|modified) | timestamp | progress | finished | status
  | (duration|time[ ]taken)([ ]in)?([ ](second|minute))? | distribution[ ]channel | user[ ]language
  | collector([ ]id)? | last[ ]page

# Payments
unpaid: failed failure declined denied rejected cancelled canceled void voided refunded reversed
  returned expired unpaid abandoned
paid: paid captured succeeded successful settled
given back: [refund, return, reversal, chargeback, credit note, credit memo]
money in: in incoming inflow deposit income received receipt credit cr
money out: out outgoing outflow withdrawal expense sent debit dr
cards: card payment method funding tender  # whose "debit" and "credit" are no direction
months in: {week: 0.230137, weekly: 0.230137, month: 1, monthly: 1, quarter: 3, quarterly: 3,
  semiannual: 6, year: 12, yearly: 12, annual: 12, annually: 12}
not spenders: patient student employee driver seller author participant device sensor machine
  vehicle meter case borrower claim ticket fine application session visit order
givers: donor

# Rows that do not count. A flag or a status has a word of `is`, or lacks one of `is not`.
# A flag that is called only by a word of `unsure` may mean something else.
marks:
  deleted: {is: deleted delete del removed purged trashed tombstone tombstoned discarded archived,
    is not: "", unsure: removed discarded archived}
  test data: {is: test testmode sandbox dummy demo fake internal staging,
    is not: livemode live production prod, unsure: test demo live fake internal prod production}
  robots: {is: bot robot crawler spider, is not: human, unsure: human}
flag fillers: is was has been flag flg ind indicator yn mode soft at on date time ts data traffic
  account charge
statuses: status state env environment mode op operation traffic
robots: 'bot[/;)-]|\bbot\b|crawl|spider|slurp|headless|python-requests|curl/|wget/|scrapy'
sales pipeline: stage opportunity deal pipeline close closed

# Bookkeeping
loading: sync synced extracted loaded ingested ingestion imported emitted etl elt batch
  batched replicated dbt dw dwh
batches: batch extract load sync etl partition wave snapshot file filename
segments: segment cluster persona
changes: updated modified changed
valid from: [valid from, effective from, effective start, valid start, row start]
valid to: [valid to, valid until, effective to, effective end, valid end, row end]
devices: device anonymous cookie browser pseudo visitor

# Surveys
weights: weight wt wgt wght pweight
of a sample: sampling sample survey final design post stratification poststrat raked rake respondent
  person household population pweight wgt wght
no answer: [don't know, dont know, do not know, dk, not applicable, n/a, prefer not to say,
  no opinion, refused, no answer, not asked, skipped, missing, not ascertained]
grades: not very quite somewhat extremely strongly slightly fairly little much never always often
  rarely sometimes agree disagree low high poor good less more none under over
strength: {strongly: 2, very: 2, extremely: 2, completely: 2, totally: 2, definitely: 2,
  somewhat: 0.5, slightly: 0.5, fairly: 0.5, rather: 0.5, mostly: 0.5, tend: 0.5, probably: 0.5}
poles: [[disagree, agree], [dissatisfied, satisfied], [unsatisfied, satisfied], [unlikely, likely],
  [unimportant, important], [unhappy, happy], [dislike, like], [difficult, easy]]
middle: neutral neither undecided
ladders:
  - [never, rarely, seldom, occasionally, sometimes, often, frequently, very often, usually, always]
  - [never, yearly, once a year, every three months, monthly, once a month, weekly, once a week, daily]
  - [very poor, terrible, poor, bad, fair, average, good, very good, excellent]
  - [none, very low, low, medium, moderate, high, very high]
  - [not at all, slightly, a little, somewhat, moderately, quite, very, extremely]

# The headings of a codebook, by the part that each plays.
codebook:
  table: [table, table name]
  column: [column, variable, name, field, column name, variable name, field name, var]
  label: [label, description, question, variable label, question text, field label, definition]
  code: [code, value]
  words: [value label, meaning, answer, code label, category]
  levels: [level, value label, value, code, coding, choice, response option]
  unit: [unit]
  missing: [missing, missing value, missing code]
  role: [role]
