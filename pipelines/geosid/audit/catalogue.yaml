# Every check, with its default limits. `[checks.NAME]` in the settings changes min, max or severity.

broken_contracts:
  severity: block
  max: 0
  about: Columns, ranges, keys and references that break their table's contract
  advice: The run's tables are damaged. Delete its folder and run again; if that fails too, report a bug.
unaccounted_rows:
  severity: block
  max: 0
  about: Rows read that are neither kept, duplicates, filtered nor rejected
  advice: Rows were lost or doubled on the way. Delete the run's folder and run again.
ids_moved:
  severity: block
  max: 0
  about: IDs that changed or vanished from the registry
  advice: Trained models would be misled. Delete the run's folder and run again.
ids_reused:
  severity: block
  max: 0
  about: IDs that passed from one POI to another
  advice: Trained models would be misled. Delete the run's folder and run again.
rejected_share:
  severity: block
  max: 0.05
  about: Share of rows rejected, in the worse of the two inputs
  advice: See the reasons in `rejects`, or run `geosid inspect` on the file, and correct it or its settings.
non_finite_vectors:
  severity: block
  max: 0
  about: Vectors that are zero or hold NaN or infinity
  advice: Correct the precomputed vectors, or use another model or device.
code_diversity:
  severity: block
  min: 0.25
  about: How varied the first codes are (their entropy), as a share of what the input and the codebook allow
  advice: Very different POIs are getting the same codes. Check the model or the precomputed vectors, then refit.
index_recall:
  severity: block
  min: 0.95
  about: Lowest recall@10 of any index shard
  advice: Raise index.min_recall, or raise index.flat_limit to get exact indexes.
pois_lost:
  severity: block
  max: 0.3
  about: Share of the previous release's live POIs that were retired, even if as many were added
  advice: Input is probably missing, or its ids are spelt in a new way. If the change is intended, run once with --set checks.pois_lost.max=1.
checkins_lost:
  severity: block
  max: 0.3
  about: Share by which the kept check-ins fell since the previous release
  advice: Input is probably missing. If the fall is intended, run once with --set checks.checkins_lost.max=1.

duplicate_share:
  severity: warn
  max: 0.01
  about: Share of rows that repeat a check-in or a catalogue id, in the worse of the two inputs
  advice: They were counted once. Look for a file that was delivered twice.
null_island:
  severity: warn
  max: 0
  about: POIs at latitude 0, longitude 0
  advice: That usually stands for a missing position. Correct or remove them at the source.
far_outliers:
  severity: warn
  max: 0
  about: Isolated POIs far from the middle of the rest. Far is over 100 km, and over ten times the distance within which three quarters of the POIs lie
  advice: They make the IDs of similar places less precise. Check their positions.
swapped_positions:
  severity: warn
  max: 0
  about: POIs whose latitude and longitude make sense only when exchanged
  advice: Correct them at the source, or exchange the two with the `columns` setting.
far_moves:
  severity: warn
  max: 0
  about: POIs that moved over 1 km since the previous release
  advice: They keep their IDs, which now say the wrong place, and count towards `refit_moved`. Check their positions.
unknown_successors:
  severity: warn
  max: 0
  about: Catalogue rows that are merged into a POI that the catalogue lacks
  advice: Their check-ins still count for that POI. Add it to the catalogue, or correct merged_into.
several_positions_share:
  severity: warn
  max: 0.01
  about: Share of POIs that have more than one position in the input
  advice: The most frequent position was used. To choose it yourself, give a catalogue with one row for each POI.
no_text_share:
  severity: warn
  max: 0.01
  about: Share of POIs with nothing to embed
  advice: Their IDs say only where they are. Supply names or categories, or change embedding.template.
unmatched_share:
  severity: warn
  max: 0.01
  about: Share of check-ins whose POI is not in the catalogue
  advice: Update the catalogue, and check that both inputs spell POI ids alike.
derived_ids:
  severity: warn
  max: 0
  about: Catalogue files with no id column
  advice: Ids were derived from name and position, and change when either does. Add an id column.
impossible_travel_share:
  severity: warn
  max: 0.01
  about: Share of moves between a user's check-ins that are faster than 1,200 km/h, even with a minute added
  advice: Look for shared accounts, bots, wrong positions or mixed time zones.
future_checkins:
  severity: warn
  max: 0
  about: Check-ins dated after today
  advice: They are set aside until their day comes. Look for a wrong clock, unit or time zone.
time_outliers:
  severity: warn
  max: 0
  about: Check-ins far in time from the rest. These are the first or last few if over 90 days away, and all that come before a gap of ten years
  advice: They are kept, but do not set the release's day. Correct them, or drop them with checkins.where.
missing_days:
  severity: warn
  max: 0
  about: Days with no check-in that no earlier release reported. They count only if a usual day has ten or more
  advice: Deliver the missing files. The next run will read them.
stale_days:
  severity: warn
  max: 0
  about: Days from the last check-in to `--date`
  advice: The day's input has not arrived. Check the export that writes it.
growth:
  severity: warn
  max: 0.25
  about: Growth in live POIs or kept check-ins since the previous release, whichever is larger
  advice: Check for a backfill, or for ids that changed their spelling.
category_drift:
  severity: warn
  max: 0.1
  about: Share of POIs that would have to change category to match the previous release's mix
  advice: Check whether the source renamed its categories. If the change is real, consider --refit.
largest_group:
  severity: warn
  max: 1000
  about: The most POIs that share their first three tokens. The limit is 5% of all POIs, but at least 20 and at most 1,000
  advice: Only the fourth token tells them apart. Add attributes to embedding.template, or enlarge codebook.sizes.
geo_token_spread:
  severity: warn
  about: >-
    Mean km of a POI from the centre of all that have its `g` token. Only `anchored` and `geo_first`
    promise a limit: three quarters of the spread of all POIs
  advice: A `g` token says little about where a POI is, so a model cannot learn it. Run with --refit.

refit_growth:
  severity: warn
  max: 0.1999
  about: Live POIs that were added after the codebook was fitted, as a share of those that it was fitted on
  advice: The catalogue has grown 20% since the fit. Run with --refit, then retrain.
refit_capacity:
  severity: warn
  min: 1.5
  about: Possible three-code IDs per live POI, once the catalogue has grown
  advice: The catalogue has outgrown its codebook. Run with --refit and larger codebook.sizes, then retrain.
refit_meaning:
  severity: warn
  max: 0.15
  about: How much worse the codebook fits the text of POIs that were added later, as the fall in mean cosine to the centroid
  advice: The new POIs are of kinds that the codebook does not know well. Run with --refit, then retrain.
refit_place:
  severity: warn
  max: 3
  about: How many times farther from their cell's centre the POIs that were added later are, against the original ones
  advice: The new POIs are in areas that the codebook does not know well. Run with --refit, then retrain.
refit_moved:
  severity: warn
  max: 0.05
  about: Share of live POIs that are over 1 km from where they were when they got their ID
  advice: Their `g` tokens say the wrong place. Run with --refit, then retrain.
